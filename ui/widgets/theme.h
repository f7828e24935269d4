#pragma once

#include <QColor>
#include <QPalette>

#include "core/report/chart.h"

namespace quantscope {

enum class Theme { System, Light, Dark };

// Sets the application's style and palette.
void applyTheme(Theme theme);

// The hues are Okabe and Ito's, which colour-blind readers can tell apart.
QColor colourOf(Ink ink, const QPalette& palette);
QColor printedColourOf(Ink ink);
QColor withAlpha(QColor colour, double alpha);

}  // namespace quantscope

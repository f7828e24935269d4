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
// A width has one colour wherever it shows: from red for 1 bit, through Tol's rainbow, to grey for float. It
// is mixed with the paper's, so that the paper's text can be read on it.
QColor colourOfWidth(double bits, const QColor& paper);
QColor withAlpha(QColor colour, double alpha);

}  // namespace quantscope

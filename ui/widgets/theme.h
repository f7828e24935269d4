#pragma once

#include <QColor>
#include <QPalette>

namespace quantscope {

enum class Theme { System, Light, Dark };

// Sets the application's style and palette.
void applyTheme(Theme theme);

// What a colour stands for. The hues are Okabe and Ito's, which colour-blind readers can tell apart.
enum class Ink { Original, Quantized, Size, Error, Good, Warning, Faint };

QColor colourOf(Ink ink, const QPalette& palette);
QColor withAlpha(QColor colour, double alpha);

}  // namespace quantscope

#pragma once

#include <QIcon>

namespace quantscope {

enum class Glyph { Open, Samples, Undo, Redo, Suggest, Tune, Export };

// A line drawing in the palette's text colour, sharp at any scale.
QIcon iconOf(Glyph glyph);

}  // namespace quantscope

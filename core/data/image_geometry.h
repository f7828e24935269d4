#pragma once

#include "core/data/image_recipe.h"

namespace quantscope {

// Where the recipe's resize and crop put a picture of this size. Throws InputError if the model wants
// another.
PictureFrame frameFor(ImageSize original, const ImageRecipe& recipe, const ImageLayout& layout);

// From the bands that readPicture() gives, float32 height×width×4: red, green, blue and alpha from 0 to 1.
Tensor framedPicture(const Tensor& bands, const PictureFrame& frame, const ImageRecipe& recipe);

}  // namespace quantscope

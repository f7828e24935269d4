#pragma once

#include "core/data/image_recipe.h"
#include "core/data/source.h"

namespace quantscope {

// Image files, or the pictures in arrays of bytes.
struct Pictures {
  std::vector<std::filesystem::path> files;
  std::vector<Part> parts;
  std::function<Tensor(const Part&)> read;  // as readPicture(); it names no file
  bool areArrays = false;
};

// The two ways from pictures to samples. Both throw InputError.
Source byRecipe(const Pictures& pictures, const ImageRecipe& recipe, const ReadRequest& request);
Source byProcessor(const Pictures& pictures, const ImageRecipe& recipe, const ReadRequest& request);

}  // namespace quantscope

#pragma once

#include "core/tensor/tensor.h"

namespace quantscope {

enum class Filter {
  Bilinear,  // these three are Pillow's, and widen as they reduce
  Bicubic,
  Lanczos,
  Aliased,  // OpenCV's INTER_LINEAR, which reads two pixels however far it reduces
};

// Resizes uint8 or float32 pixels of height×width×channels. Bytes come out as Pillow's do, to the bit, since
// a model's accuracy moves with the last level of its pixels.
Tensor resample(const Tensor& pixels, int64_t height, int64_t width, Filter filter);

}  // namespace quantscope

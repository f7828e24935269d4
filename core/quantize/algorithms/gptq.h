#pragma once

#include <span>

#include "core/base/progress.h"
#include "core/calibrate/hessian.h"
#include "core/grids/codes.h"

namespace quantscope {

struct Rounded {
  Grid grid;
  Quantized quantized;
};

// Error-GPTQ (GPTQ) on a grid whose clipping is searched with the inputs as weights.
// Copes with dead inputs and singular Hessians. On this Hessian, the output error is never above
// that of nearest rounding with the same settings. Any format with a scale, and any tiling.
Rounded roundByGptq(std::span<const float> values, const ChannelLayout& layout, const Tiling& tiling,
                    const GridSettings& settings, const Hessian& hessian, const Progress& progress);

// The same on a grid that is given.
Rounded roundByGptqOnGrid(std::span<const float> values, const ChannelLayout& layout, const Grid& grid,
                          const Hessian& hessian, const Progress& progress);

}  // namespace quantscope

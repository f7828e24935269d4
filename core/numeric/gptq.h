#pragma once

#include <span>

#include "core/base/progress.h"
#include "core/numeric/codes.h"
#include "core/numeric/input_moments.h"

namespace quantscope {

struct Rounded {
  Grid grid;
  Quantized quantized;
};

// Error-compensated rounding (GPTQ) on a grid whose clipping is searched with the inputs as weights.
// Copes with dead inputs and singular moments. On these moments, the output error is never above
// that of nearest rounding with the same settings. Any format with a scale, and any tiling.
Rounded roundWithCompensation(std::span<const float> values, const ChannelLayout& layout,
                              const Tiling& tiling, const GridSettings& settings, const InputMoments& moments,
                              const Progress& progress);

// The same on a grid that is given.
Rounded compensateOnGrid(std::span<const float> values, const ChannelLayout& layout, const Grid& grid,
                         const InputMoments& moments, const Progress& progress);

}  // namespace quantscope

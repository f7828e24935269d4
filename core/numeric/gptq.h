#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/progress.h"
#include "core/numeric/codes.h"

namespace quantscope {

// Second moments of the vectors that a layer's weights multiply. The layer is `groups` independent
// products; output channels are split evenly and in order among the groups, and each channel's
// `width` weights are taken in memory order (ChannelLayout's outer, then inner).
class InputMoments {
 public:
  InputMoments(int64_t groups, int64_t width);

  // What an instance takes. Very wide inputs keep only blocks on the diagonal, which bounds this.
  static int64_t bytesFor(int64_t groups, int64_t width);

  // `rows` is row-major [count, width]. Different groups may be added from different threads.
  void add(int64_t group, std::span<const float> rows);

  // The moments of inputs that are multiplied by `factors` ([groups × width]) first.
  InputMoments scaled(std::span<const float> factors) const;

  // What a change of weights, in the layout's order, does to the output, for each channel.
  std::vector<double> meanShift(std::span<const float> change, const ChannelLayout& layout) const;
  std::vector<double> meanSquareShift(std::span<const float> change, const ChannelLayout& layout) const;
};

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

}  // namespace quantscope

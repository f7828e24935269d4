#include "core/quantize/algorithms/saturation.h"

#include <algorithm>
#include <cmath>

namespace quantscope {
namespace {

// One short of 128, since both neighbours may be rounded up.
constexpr float kLargestPair = 127;

}  // namespace

void widenAgainstSaturation(Grid& grid, std::span<const float> values, const ChannelLayout& layout,
                            int64_t taps) {
  const int64_t width = layout.outer * layout.inner;
  const int64_t inputs = width / taps;
  // Kernels run through all input channels of one tap before the next tap.
  std::vector<int64_t> order(width);
  for (int64_t k = 0; k < width; ++k) {
    const int64_t stored = k % inputs * taps + k / inputs;
    order[k] = stored / layout.inner * layout.channels * layout.inner + stored % layout.inner;
  }
  const auto widen = [&](int64_t channel, int64_t k) {
    const float* weights = values.data() + channel * layout.inner;
    float& scale = grid.scales[grid.scales.size() == 1 ? 0 : channel];
    scale = std::max(scale, std::abs(weights[order[k]] + weights[order[k + 1]]) / kLargestPair);
  };
  // Whichever way follows memory.
  if (layout.inner == 1) {
    for (int64_t k = 0; k + 1 < width; k += 2) {
      for (int64_t channel = 0; channel < layout.channels; ++channel) widen(channel, k);
    }
  } else {
    for (int64_t channel = 0; channel < layout.channels; ++channel) {
      for (int64_t k = 0; k + 1 < width; k += 2) widen(channel, k);
    }
  }
}

}  // namespace quantscope

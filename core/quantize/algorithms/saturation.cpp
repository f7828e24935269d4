#include "core/quantize/algorithms/saturation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/formats/tiles.h"

namespace quantscope {
namespace {

constexpr int kLargestPair = 128;                      // 255 × 128 < 2¹⁵
constexpr float kLargestExactPair = kLargestPair - 1;  // both neighbours may be rounded up

// Calls visit(channel, first, second) with the indices of each two weights that a kernel adds.
void forEachPair(const ChannelLayout& layout, int64_t taps, const auto& visit) {
  const int64_t width = layout.outer * layout.inner;
  const int64_t inputs = width / taps;
  // Kernels run through all input channels of one tap before the next tap.
  std::vector<int64_t> order(width);
  for (int64_t k = 0; k < width; ++k) {
    const int64_t stored = k % inputs * taps + k / inputs;
    order[k] = stored / layout.inner * layout.channels * layout.inner + stored % layout.inner;
  }
  const auto visitAt = [&](int64_t channel, int64_t k) {
    visit(channel, channel * layout.inner + order[k], channel * layout.inner + order[k + 1]);
  };
  // Whichever way follows memory.
  if (layout.inner == 1) {
    for (int64_t k = 0; k + 1 < width; k += 2) {
      for (int64_t channel = 0; channel < layout.channels; ++channel) visitAt(channel, k);
    }
  } else {
    for (int64_t channel = 0; channel < layout.channels; ++channel) {
      for (int64_t k = 0; k + 1 < width; k += 2) visitAt(channel, k);
    }
  }
}

// The zero point centres the sums. Rounding it moves a code by up to half a step, and a pair by a whole one.
void widenAsymmetric(Grid& grid, size_t tile, Interval sums) {
  float& scale = grid.scales[tile];
  const auto offset = static_cast<float>(2 * grid.zeroPoints[tile]);
  if (std::max(-(sums.low / scale + offset), sums.high / scale + offset) <= kLargestExactPair) return;
  const Interval reach = grid.reach(static_cast<int64_t>(tile));
  const float centre = std::midpoint(sums.low, sums.high) / 2;
  scale = std::max({scale, (sums.high - 2 * centre) / (kLargestExactPair - 1),
                    (reach.high - centre) / (static_cast<float>(grid.highestCode) - 0.5F),
                    (reach.low - centre) / (static_cast<float>(grid.lowestCode) + 0.5F)});
  grid.zeroPoints[tile] = static_cast<int32_t>(std::lround(-centre / scale));
}

}  // namespace

std::vector<Interval> pairSums(std::span<const float> values, const ChannelLayout& layout, int64_t taps) {
  std::vector<Interval> sums(layout.channels);
  forEachPair(layout, taps, [&](int64_t channel, int64_t first, int64_t second) {
    const float sum = values[first] + values[second];
    sums[channel] = {std::min(sums[channel].low, sum), std::max(sums[channel].high, sum)};
  });
  return sums;
}

void widenAgainstSaturation(Grid& grid, std::span<const Interval> sums, bool symmetric) {
  const Interval all = std::accumulate(sums.begin(), sums.end(), Interval(), hull);
  if (!symmetric) grid.zeroPoints.resize(grid.scales.size());
  for (size_t tile = 0; tile < grid.scales.size(); ++tile) {
    const Interval own = grid.scales.size() == 1 ? all : sums[tile];
    if (symmetric) {
      grid.scales[tile] = std::max(grid.scales[tile], std::max(-own.low, own.high) / kLargestExactPair);
    } else {
      widenAsymmetric(grid, tile, own);
    }
  }
}

void clampPairs(std::span<int8_t> codes, const ChannelLayout& layout, int64_t taps) {
  forEachPair(layout, taps, [&](int64_t, int64_t first, int64_t second) {
    const int sum = codes[first] + codes[second];
    const int excess = sum - std::clamp(sum, -kLargestPair, kLargestPair);
    codes[first] = static_cast<int8_t>(codes[first] - excess / 2);
    codes[second] = static_cast<int8_t>(codes[second] - (excess - excess / 2));
  });
}

}  // namespace quantscope

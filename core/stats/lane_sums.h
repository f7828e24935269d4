#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>

#include "core/formats/kernels.h"
#include "core/stats/error_metrics.h"

namespace quantscope {

// Values for one call of a kernel: few enough for sums in single precision to be good to about seven
// digits, and for all operands to stay in the first-level cache.
inline constexpr int64_t kBlockSize = 1024;

// In pairs, which the compiler can do on vectors.
template <class Combine = std::plus<>>
float foldLanes(const PerLane<float>& lanes, const Combine& combine = {}) {
  std::array<float, 4> four;
  for (size_t i = 0; i < four.size(); ++i) {
    four[i] = combine(combine(lanes[i], lanes[i + 4]), combine(lanes[i + 8], lanes[i + 12]));
  }
  return combine(combine(four[0], four[2]), combine(four[1], four[3]));
}

// None where single precision fails: squares overflow and underflow long before the values do.
inline std::optional<ErrorMetrics> trustedSums(const LaneErrors& lanes, int64_t count) {
  constexpr double kTrusted = 1e-30;
  const ErrorMetrics sums{count,
                          foldLanes(lanes.signal),
                          foldLanes(lanes.noise),
                          foldLanes(lanes.energy),
                          foldLanes(lanes.absolute),
                          foldLanes(lanes.maximum, [](float a, float b) { return std::max(a, b); })};
  const bool trusted = std::isfinite(sums.signal + sums.noise + sums.energy) && sums.signal > kTrusted &&
                       (sums.noise > kTrusted || sums.maximum == 0);
  return trusted ? std::optional(sums) : std::nullopt;
}

}  // namespace quantscope

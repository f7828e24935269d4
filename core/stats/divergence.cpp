#include "core/stats/divergence.h"

#include "core/stats/lane_sums.h"

namespace quantscope {

Divergence measureDivergence(std::span<const float> p, std::span<const float> q) {
  Divergence sums;
  for (int64_t at = 0; at < std::ssize(p); at += kBlockSize) {
    const LaneDivergence lanes =
        kernels().diverge(p.subspan(at, std::min(kBlockSize, std::ssize(p) - at)), &q[at]);
    sums.kullbackLeibler += foldLanes(lanes.logRatios);
    sums.rootNoise += foldLanes(lanes.rootGaps);
  }
  return sums;
}

}  // namespace quantscope

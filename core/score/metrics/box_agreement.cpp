#include <numeric>

#include "core/score/metric.h"
#include "core/score/task/box_matching.h"
#include "core/score/task/observation.h"

namespace quantscope {
namespace {

// The float model's detections count from the usual confidence on. The other's count from half of it, so that
// a score which slips over the threshold only ranks lower.
Metric::Sums readBoxes(const Observation& seen) {
  if (!seen.task.boxes) return {};
  const std::vector<Detection> truths = detectionsOf(*seen.task.boxes, seen.expected, {kConfident});
  const std::vector<Detection> found = detectionsOf(*seen.task.boxes, seen.actual, {kConfident / 2});
  if (truths.empty()) {
    const double invented = !found.empty() && found.front().score >= 2 * kConfident;
    return {{0, invented}, invented};
  }
  const std::vector<BoxMatch> matches = matchBoxes(truths, found);
  double area = 0;
  for (size_t level = 0; level < kOverlapLevels; ++level) {
    const std::vector<double> precisions = precisionsAtHits(matches, level);
    area = std::accumulate(precisions.begin(), precisions.end(), area);
  }
  const auto count = static_cast<double>(truths.size());
  return {{area / kOverlapLevels, count}, count};
}

}  // namespace

const Metric kBoxAgreement{
    .name = "box_agreement",
    .title = "Box agreement",
    .meaning =
        "Average precision over IoUs of 0.5 to 0.95, with the float model's detections as the truth; 1 finds "
        "them all in their places.",
    .read = readBoxes,
    .spread = Spread::Proportion,
    .format = formatNearOne,
    .response = Metric::Response::Flips,
    .ruinousLoss = 0.3,
    .most = 1,
};

}  // namespace quantscope

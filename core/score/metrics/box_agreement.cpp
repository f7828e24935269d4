#include <algorithm>

#include "core/score/metric.h"
#include "core/score/task/observation.h"

namespace quantscope {
namespace {

// The float model's detections count from the usual confidence on. The other's count from half of it, so that
// a score which slips over the threshold only ranks lower.
constexpr float kConfident = 0.25;
constexpr double kSameOverlap = 0.5;

// The area under the curve of precision over recall, each precision raised to the best after it.
double averagePrecision(const std::vector<Detection>& truths, const std::vector<Detection>& found) {
  std::vector<bool> taken(truths.size());
  std::vector<double> precisions;
  for (size_t rank = 0; rank < found.size(); ++rank) {
    std::optional<size_t> match;
    double best = kSameOverlap;
    for (size_t i = 0; i < truths.size(); ++i) {
      const double overlap =
          taken[i] || truths[i].label != found[rank].label ? 0 : overlapOf(truths[i], found[rank]);
      if (overlap < best) continue;
      best = overlap;
      match = i;
    }
    if (!match) continue;
    taken[*match] = true;
    precisions.push_back((precisions.size() + 1.0) / (rank + 1.0));
  }
  double area = 0;
  double best = 0;
  for (size_t i = precisions.size(); i-- > 0;) area += best = std::max(best, precisions[i]);
  return area / static_cast<double>(truths.size());
}

Metric::Sums readBoxes(const Observation& seen) {
  if (!seen.task.boxes) return {};
  const std::vector<Detection> truths = detectionsOf(*seen.task.boxes, seen.expected, kConfident);
  const std::vector<Detection> found = detectionsOf(*seen.task.boxes, seen.actual, kConfident / 2);
  if (truths.empty()) {
    const double invented = !found.empty() && found.front().score >= 2 * kConfident;
    return {{0, invented}, invented};
  }
  const auto count = static_cast<double>(truths.size());
  return {{count * averagePrecision(truths, found), count}, count};
}

}  // namespace

const Metric kBoxAgreement{
    .name = "box_agreement",
    .title = "Box agreement",
    .meaning =
        "Average precision at an IoU of 0.5, with the float model's detections as the truth; 1 finds them "
        "all.",
    .read = readBoxes,
    .spread = Spread::Proportion,
    .format = formatNearOne,
    .response = Metric::Response::Flips,
    .ruinousLoss = 0.3,
    .most = 1,
};

}  // namespace quantscope

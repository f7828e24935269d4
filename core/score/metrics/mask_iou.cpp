#include "core/score/metric.h"
#include "core/score/task/observation.h"

namespace quantscope {
namespace {

// The mean over the classes that either model shows. A sigmoid's mask is its one class.
Metric::Sums readMisfit(const Observation& seen) {
  if (seen.task.kind != TaskKind::Segmenter || !seen.scores) return {};
  const ScoreRows& expected = seen.scores->expected;
  std::vector<Share> overlaps(expected.classes());
  for (size_t pixel = 0; pixel < expected.choices.size(); ++pixel) {
    const int64_t before = expected.choices[pixel];
    const int64_t after = seen.scores->actual.choices[pixel];
    if (before < 0) continue;
    ++overlaps[before].whole;
    if (after >= 0) ++(after == before ? overlaps[after].part : overlaps[after].whole);
  }
  const bool hasBackground = seen.task.scores->decidesEach();
  Share misfit;
  for (const Share& overlap : std::span(overlaps).subspan(hasBackground)) {
    if (overlap.whole == 0) continue;
    misfit.part += 1 - overlap.part / overlap.whole;
    ++misfit.whole;
  }
  return misfit.whole > 0 ? Metric::Sums{{misfit.part / misfit.whole, 1}} : Metric::Sums();
}

}  // namespace

const Metric kMaskIou{
    .name = "mask_iou",
    .title = "Mask IoU",
    .meaning = "The mean intersection over union with the float model's masks; 1 is the same pixels.",
    .read = readMisfit,
    .spread = Spread::Positive,
    .valueOf = [](double misfit) { return 1 - misfit; },
    .format = formatNearOne,
    .response = Metric::Response::Flips,
    .ruinousLoss = 0.3,
    .most = 1,
};

}  // namespace quantscope

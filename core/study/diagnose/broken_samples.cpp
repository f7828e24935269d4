#include "core/study/diagnose/broken_samples.h"

#include <cmath>

#include "core/run/subset.h"
#include "core/study/workspace.h"

namespace quantscope {

std::vector<Answers> describeWorstSamples(const Workspace& workspace, const Subject& subject,
                                          const Quality& quality, size_t most, bool onlyFlipped,
                                          const Progress& progress) {
  std::vector<Quality::Sample> worst = quality.samples;
  std::erase_if(worst, [&](const Quality::Sample& sample) {
    return !sample.flipped && (onlyFlipped || !(sample.loss > 0));
  });
  std::ranges::stable_sort(worst, std::greater(), [](const Quality::Sample& sample) {
    return std::isnan(sample.loss) ? INFINITY : sample.loss;
  });
  worst.resize(std::min(worst.size(), most));
  if (worst.empty()) return {};

  Subset subset{workspace.data().evaluation.get()};
  std::ranges::transform(worst, std::back_inserter(subset.picks), &Quality::Sample::index);
  std::vector<Answers> broken = answersOn(workspace, subject, subset, progress);
  // They keep the figures that they were ranked by.
  const MetricValue& steady = quality.steady;
  for (size_t i = 0; i < worst.size(); ++i) {
    broken[i].figure = {steady.metric, steady.metric->valueAt(worst[i].loss, steady.floatValue),
                        steady.floatValue};
    broken[i].flipped = worst[i].flipped;
  }
  return broken;
}

}  // namespace quantscope

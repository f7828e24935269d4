#include <fmt/format.h>

#include "core/score/metric.h"
#include "core/score/task/observation.h"

namespace quantscope {
namespace {

std::string formatPercentage(double value) {
  return fmt::format("{:.1f}%", value);
}

double inPercent(double share) {
  return 100 * share;
}

Metric::Sums readAccuracy(const Observation& seen) {
  Metric::Sums sums;
  if (seen.task.kind != TaskKind::Classifier || !seen.scores ||
      seen.scores->expected.choices.size() != seen.labels.size())
    return sums;
  for (size_t i = 0; i < seen.labels.size(); ++i) {
    sums.changed.part += seen.scores->actual.choices[i] == seen.labels[i];
    sums.floatPart += seen.scores->expected.choices[i] == seen.labels[i];
    ++sums.changed.whole;
  }
  return sums;
}

Metric::Sums readDrop(const Observation& seen) {
  const Metric::Sums accuracy = readAccuracy(seen);
  return {{accuracy.floatPart - accuracy.changed.part, accuracy.changed.whole}};
}

Metric::Sums readAgreement(const Observation& seen) {
  if (!seen.scores) return {};
  const std::vector<int64_t>& expected = seen.scores->expected.choices;
  Share same{0, static_cast<double>(expected.size())};
  for (size_t i = 0; i < expected.size(); ++i) same.part += seen.scores->actual.choices[i] == expected[i];
  return {same, same.whole};
}

}  // namespace

const Metric kAccuracy{
    .name = "accuracy",
    .title = "Accuracy",
    .meaning = "How often the likeliest class is the labelled one, in percent.",
    .read = readAccuracy,
    .spread = Spread::Proportion,
    .valueOf = inPercent,
    .format = formatPercentage,
    .response = Metric::Response::Flips,
    .lossPerUnit = 0.01,
    .most = 100,
};

const Metric kAccuracyDrop{
    .name = "accuracy_drop",
    .title = "Accuracy drop",
    .meaning = "The float model's accuracy less the quantized one's, in points, on the same samples.",
    .better = Metric::Better::Lower,
    .read = readDrop,
    .spread = Spread::Difference,
    .valueOf = inPercent,
    .format = [](double value) { return fmt::format("{:.2f} points", value); },
    .response = Metric::Response::Flips,
    .lossPerUnit = 0.01,
    .ruinousLoss = 0.05,
    .least = -100,
    .most = 100,
};

const Metric kAgreement{
    .name = "agreement",
    .title = "Agreement",
    .meaning = "How often the quantized model picks the class that the float model picks, in percent.",
    .read = readAgreement,
    .spread = Spread::Proportion,
    .valueOf = inPercent,
    .format = formatPercentage,
    .response = Metric::Response::Flips,
    .lossPerUnit = 0.01,
    .ruinousLoss = 0.25,
    .most = 100,
};

}  // namespace quantscope

#include <fmt/format.h>

#include "core/score/metric.h"
#include "core/score/task/decisions.h"

namespace quantscope {
namespace {

std::string formatPercentage(double value) {
  return fmt::format("{:.1f}%", value);
}

double inPercent(double share) {
  return 100 * share;
}

Metric::Sums readAccuracy(const Observation& seen) {
  if (!seen.scores || seen.labels.empty()) return {};
  const auto [expected, actual, truth] = decisionsOf(seen);
  Metric::Sums sums{.labelled = !truth.empty()};
  for (size_t i = 0; i < truth.size(); ++i) {
    if (truth[i] < 0) continue;
    sums.changed.part += actual[i] == truth[i];
    sums.floatPart += expected[i] == truth[i];
    ++sums.changed.whole;
  }
  return sums;
}

Metric::Sums readDrop(const Observation& seen) {
  const Metric::Sums accuracy = readAccuracy(seen);
  return {.changed = {accuracy.floatPart - accuracy.changed.part, accuracy.changed.whole},
          .labelled = accuracy.labelled};
}

Metric::Sums readAgreement(const Observation& seen) {
  if (!seen.scores) return {};
  const auto [expected, actual, truth] = decisionsOf(seen);
  Share same{0, static_cast<double>(expected.size())};
  for (size_t i = 0; i < expected.size(); ++i) same.part += actual[i] == expected[i];
  return {same, same.whole};
}

}  // namespace

const Metric kAccuracy{
    .name = "accuracy",
    .title = "Accuracy",
    .meaning = "How often the model's choice is the labelled one, in percent.",
    .read = readAccuracy,
    .standIn = &kAgreement,
    // A changed answer may be lost, won, or wrong either way. Counting half as lost is on the safe side.
    .guess = [](double agreement, double floatValue) { return floatValue - (100 - agreement) / 2; },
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
    .standIn = &kAgreement,
    .guess = [](double agreement, double /*floatValue*/) { return (100 - agreement) / 2; },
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
    .meaning = "How often the quantized model makes the float model's choice, in percent.",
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

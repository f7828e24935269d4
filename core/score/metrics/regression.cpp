#include <algorithm>
#include <cmath>

#include "core/base/units.h"
#include "core/formats/convert.h"
#include "core/score/metric.h"
#include "core/score/task/observation.h"
#include "core/stats/rank_correlation.h"

namespace quantscope {
namespace {

// One sample's numbers. Without labels that fit, the float model's are the truth.
struct PredictedNumbers {
  Numbers truth;
  Numbers expected;
  Numbers actual;
  bool labelled = false;
  int64_t width = 1;  // for each item
};

std::optional<PredictedNumbers> predictionsOf(const Observation& seen) {
  if (!seen.task.numbers) return {};
  const Tensor& expected = seen.expected[*seen.task.numbers];
  const Tensor& actual = seen.actual[*seen.task.numbers];
  if (expected.size() == 0) return {};
  const auto widened = [](const Tensor& tensor) {
    const Tensor wide = convert(tensor, ElementType::Float64);
    return Numbers(wide.values<double>().begin(), wide.values<double>().end());
  };
  PredictedNumbers all{numbersIn(seen.labels), widened(expected), Numbers(expected.size(), NAN)};
  if (actual.size() == expected.size() && isConvertible(actual.type())) all.actual = widened(actual);
  all.labelled = all.truth.size() == all.expected.size();
  if (!all.labelled) all.truth = all.expected;
  if (expected.shape().size() > 1) all.width = expected.size() / expected.shape().front();
  return all;
}

Metric::Sums readSquares(const Observation& seen) {
  const std::optional<PredictedNumbers> all = predictionsOf(seen);
  if (!all) return {};
  Metric::Sums sums{.labelled = all->labelled};
  for (size_t i = 0; i < all->truth.size(); ++i) {
    if (!std::isfinite(all->truth[i] - all->expected[i])) continue;
    sums.changed.part += std::isnan(all->actual[i]) ? kInfinity : std::pow(all->actual[i] - all->truth[i], 2);
    sums.floatPart += std::pow(all->expected[i] - all->truth[i], 2);
    ++sums.changed.whole;
  }
  return sums;
}

// Only single numbers can be put in order.
Metric::Sums readScores(const Observation& seen) {
  const std::optional<PredictedNumbers> all = predictionsOf(seen);
  if (!all || all->width > 1) return {};
  return {.labelled = all->labelled,
          .records = SampleRecords::of(*all, 3 * sizeof(double) * all->truth.size())};
}

std::pair<Mean, double> poolScores(std::span<const Metric::Sums> samples) {
  const auto joined = [&](Numbers PredictedNumbers::* side) {
    Numbers all;
    for (const Metric::Sums& sums : samples)
      std::ranges::copy(sums.records.as<PredictedNumbers>().*side, std::back_inserter(all));
    return all;
  };
  const Numbers truth = joined(&PredictedNumbers::truth);
  return {rankCorrelation(truth, joined(&PredictedNumbers::actual)),
          rankCorrelation(truth, joined(&PredictedNumbers::expected)).value};
}

}  // namespace

const Metric kRmse{
    .name = "rmse",
    .title = "RMSE",
    .meaning =
        "The root of the mean squared distance from the labels, or else from the float model's numbers, in "
        "their unit. Lower is better.",
    .better = Metric::Better::Lower,
    .read = readSquares,
    .standIn = &kRmse,
    // The noise is independent of the float model's own error.
    .guess = [](double noise, double floatValue) { return std::hypot(noise, floatValue); },
    .spread = Spread::Positive,
    .valueOf = [](double square) { return std::sqrt(square); },
    .format = formatNumber,
    .response = Metric::Response::Root,
};

const Metric kRankCorrelation{
    .name = "rank_correlation",
    .title = "Rank correlation",
    .meaning =
        "Spearman's correlation over all samples with the labels, or else with the float model's scores; 1 "
        "is the same order.",
    .read = readScores,
    .pool = poolScores,
    .standIn = &kRankCorrelation,
    // Independent noise attenuates a correlation by this factor.
    .guess = [](double kept, double floatValue) { return kept * floatValue; },
    .format = formatNearOne,
    .response = Metric::Response::Smooth,
    .lossPerUnit = 2,
    .ruinousLoss = 0.2,
    .least = -1,
    .most = 1,
};

}  // namespace quantscope

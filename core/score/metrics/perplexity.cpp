#include <fmt/format.h>

#include <cmath>

#include "core/base/units.h"
#include "core/formats/convert.h"
#include "core/score/metric.h"
#include "core/score/task/observation.h"

namespace quantscope {
namespace {

// Each position predicts the token after it in its own passage.
Metric::Sums readNegativeLogLikelihood(const Observation& seen) {
  Metric::Sums sums;
  const auto fed = seen.feed.find(seen.task.tokens);
  if (seen.task.kind != TaskKind::LanguageModel || !seen.scores || fed == seen.feed.end()) return sums;
  const auto& [expected, actual, divergence, noise] = *seen.scores;
  const Tensor tokens = convert(fed->second, ElementType::Int64);
  if (seen.expected[seen.task.scores->output].size() != tokens.size() * expected.classes()) return sums;
  for (int64_t row = 0; row + 1 < std::ssize(expected.places); ++row) {
    const int64_t next = expected.places[row] + 1;
    if (expected.places[row + 1] != next || next % tokens.shape().back() == 0) continue;
    const int64_t token = tokens.values<int64_t>()[next];
    if (token < 0 || token >= expected.classes()) continue;
    sums.floatPart -= expected.logProbability(row, token);
    sums.changed.part -= actual.logProbability(row, token);
    ++sums.changed.whole;
  }
  return sums;
}

Metric::Sums readLossIncrease(const Observation& seen) {
  const Metric::Sums loss = readNegativeLogLikelihood(seen);
  return {{loss.changed.part - loss.floatPart, loss.changed.whole}};
}

}  // namespace

const Metric kPerplexity{
    .name = "perplexity",
    .title = "Perplexity",
    .meaning = "The exponential of the mean loss on each next token of the passages. Lower is better.",
    .better = Metric::Better::Lower,
    .read = readNegativeLogLikelihood,
    .valueOf = [](double loss) { return std::exp(loss); },
    .format = formatNumber,
    .response = Metric::Response::Relative,
    .least = 1,
};

const Metric kPerplexityRise{
    .name = "perplexity_rise",
    .title = "Perplexity rise",
    .meaning = "How much higher the perplexity is than the float model's, in percent, on the same passages.",
    .better = Metric::Better::Lower,
    .read = readLossIncrease,
    .valueOf = [](double loss) { return 100 * std::expm1(loss); },
    .format = [](double value) { return fmt::format("{:+.2f}%", value); },
    .response = Metric::Response::Smooth,
    .lossPerUnit = 0.01,
    .ruinousLoss = 0.25,
    .least = -100,
};

}  // namespace quantscope

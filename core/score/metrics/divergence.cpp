#include <fmt/format.h>

#include <cmath>

#include "core/score/directions.h"
#include "core/score/metric.h"
#include "core/score/task/observation.h"

namespace quantscope {

namespace {

// The divergence is ½ Σ δ²/p for probabilities p, and half the variance of δ under p for their logits.
void drawForRow(const ScoreRows& rows, int64_t row, Signs& signs, std::span<float> direction) {
  constexpr float kLeastProbability = 1e-12F;
  const std::span<const float> scores = rows.row(row);
  if (rows.logSums.empty()) {
    for (size_t i = 0; i < scores.size(); ++i)
      direction[i] = signs.next() / std::sqrt(std::max(scores[i], kLeastProbability));
    return;
  }
  const auto logSum = static_cast<float>(rows.logSums[row]);
  double sum = 0;
  for (size_t i = 0; i < scores.size(); ++i)
    sum += direction[i] = signs.next() * std::exp((scores[i] - logSum) / 2);
  for (float& root : direction) root -= root * root * static_cast<float>(sum);
}

Tensor divergenceDirection(const Observation& seen, size_t output, Signs& signs) {
  using Form = ScoreLayout::Form;
  const ScoreLayout& layout = *seen.task.scores;
  const Shape& shape = seen.expected[output].shape();
  Tensor direction(ElementType::Float32, shape);
  const std::span<float> values = direction.fill<float>();
  std::ranges::fill(values, 0.0F);
  if (!seen.scores) return direction;

  const ScoreRows& rows = seen.scores->expected;
  const float share = 1 / std::sqrt(2 * static_cast<float>(rows.places.size()));
  const int64_t count = direction.size() / (layout.decidesEach() ? 1 : rows.classes());
  const int64_t before = output == seen.task.spanEnds ? count : 0;  // the rows of the starts
  std::vector<float> own(rows.classes());
  for (int64_t row = 0; row < std::ssize(rows.places); ++row) {
    const int64_t place = rows.places[row] - before;
    if (place < 0 || place >= count) continue;
    drawForRow(rows, row, signs, own);
    if (layout.decidesEach()) {
      values[place] = share * (own[1] - (layout.form == Form::Sigmoids ? own[0] : 0));
      continue;
    }
    const int64_t inner = elementCount({shape.begin() + layout.axis + 1, shape.end()});
    float* const first = &values[place / inner * inner * rows.classes() + place % inner];
    for (int64_t i = 0; i < std::ssize(own); ++i) first[i * inner] = share * own[i];
  }
  return direction;
}

}  // namespace

const Metric kDivergence{
    .name = "kl",
    .title = "KL divergence",
    .meaning =
        "The mean Kullback-Leibler divergence of the quantized model's probabilities from the float model's, "
        "in nats. Lower is better.",
    .better = Metric::Better::Lower,
    .read = [](const Observation& seen) -> Metric::Sums {
      if (!seen.scores) return {};
      return {{seen.scores->divergence, static_cast<double>(seen.scores->expected.choices.size())}};
    },
    .direction = divergenceDirection,
    .spread = Spread::Positive,
    .format = [](double value) { return fmt::format("{:.3g}", value); },
    .response = Metric::Response::Smooth,
    .ruinousLoss = 0.5,
};

}  // namespace quantscope

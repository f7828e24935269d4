#include "core/score/task/observation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/formats/convert.h"
#include "core/score/metric.h"
#include "core/stats/divergence.h"
#include "core/stats/softmax.h"

namespace quantscope {
namespace {

using Form = ScoreLayout::Form;

Tensor asRows(const Tensor& scores, const ScoreLayout& layout) {
  Tensor floats = toFloat32(scores);
  if (layout.decidesEach()) {
    Tensor pairs(ElementType::Float32, {floats.size(), 2});
    float* pair = pairs.fill<float>().data();
    for (const float value : floats.floats()) {
      *pair++ = layout.form == Form::Sigmoids ? 1 - value : 0;
      *pair++ = value;
    }
    return pairs;
  }
  const int64_t classes = floats.shape()[layout.axis];
  if (layout.axis + 1 < std::ssize(floats.shape())) {
    std::vector<int64_t> order(floats.shape().size());
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin() + layout.axis, order.begin() + layout.axis + 1, order.end());
    floats = transpose(floats, order);
  }
  return floats.reshaped({floats.size() / classes, classes});
}

// The tokens are the classes, and padding is none.
Tensor spanRows(std::span<const Tensor> outputs, const Observation& seen) {
  const Shape& shape = outputs[seen.task.scores->output].shape();
  const std::vector<bool> counts = seen.unpadded(elementCount(shape));
  const float never = seen.task.scores->form == Form::Logits ? -INFINITY : 0;
  std::vector<float> values;
  for (const size_t output : seen.task.smoothOutputs()) {
    const Tensor scores = toFloat32(outputs[output]);
    for (int64_t i = 0; i < scores.size(); ++i) values.push_back(counts[i] ? scores.floats()[i] : never);
  }
  return Tensor::of(ElementType::Float32, {2 * shape.front(), shape.back()}, values);
}

ScoreRows readRows(std::span<const Tensor> outputs, const Observation& seen) {
  const ScoreLayout& layout = *seen.task.scores;
  ScoreRows rows{seen.task.spanEnds ? spanRows(outputs, seen) : asRows(outputs[layout.output], layout)};
  const int64_t all = rows.values.shape().front();
  const std::vector<bool> counts = seen.task.spanEnds ? std::vector(all, true) : seen.unpadded(all);
  for (int64_t place = 0; place < all; ++place) {
    if (counts[place]) rows.places.push_back(place);
  }
  if (std::ssize(rows.places) < all) {
    Tensor kept(ElementType::Float32, {std::ssize(rows.places), rows.classes()});
    auto next = kept.fill<float>().begin();
    for (const int64_t place : rows.places) next = std::ranges::copy(rows.row(place), next).out;
    rows.values = kept;
  }
  rows.choices.reserve(rows.places.size());
  for (int64_t i = 0; i < std::ssize(rows.places); ++i) rows.choices.push_back(argmax(rows.row(i)));
  return rows;
}

void compareLogits(ScoreComparison& scores, bool softened) {
  // A classifier is sure of most samples, whose errors would show on the next near-tie. As in distillation,
  // a temperature of two lets them count.
  constexpr float kSoftened = 0.5;
  for (int64_t i = 0; i < std::ssize(scores.expected.places); ++i) {
    const SoftmaxComparison row = compareSoftmax(scores.expected.row(i), scores.actual.row(i));
    scores.expected.logSums.push_back(row.logSum);
    scores.actual.logSums.push_back(row.actualLogSum);
    scores.divergence += row.kullbackLeibler;
    scores.noise +=
        softened ? 2 * compareSoftmax(scores.expected.row(i), scores.actual.row(i), kSoftened).kullbackLeibler
                 : row.kullbackLeibler / 2;
  }
}

std::optional<ScoreComparison> compareScores(const Observation& seen) {
  const ScoreLayout& layout = *seen.task.scores;
  const Tensor& expected = seen.expected[layout.output];
  if (seen.actual[layout.output].type() == ElementType::Undefined || expected.size() == 0 ||
      std::ssize(expected.shape()) <= layout.axis)
    return {};
  const auto isAlike = [&](size_t output) {
    return seen.actual[output].shape() == expected.shape() && isConvertible(seen.actual[output].type());
  };
  ScoreComparison scores{readRows(seen.expected, seen)};
  if (!isAlike(layout.output) || !isAlike(seen.task.spanEnds.value_or(layout.output))) {
    scores.actual.choices.assign(scores.expected.choices.size(), -1);
    scores.divergence = scores.noise = kInfinity;
    return scores;
  }
  scores.actual = readRows(seen.actual, seen);
  if (layout.form == Form::Logits || layout.form == Form::SigmoidLogits) {
    compareLogits(scores, seen.task.kind == TaskKind::Classifier);
  } else if (std::ranges::count(scores.actual.choices, -1) > 0) {
    scores.divergence = scores.noise = kInfinity;
  } else {
    const Divergence divergence =
        measureDivergence(scores.expected.values.floats(), scores.actual.values.floats());
    scores.divergence = std::max(divergence.kullbackLeibler, 0.0);
    scores.noise = divergence.rootNoise;
  }
  return scores;
}

}  // namespace

int64_t argmax(std::span<const float> row) {
  if (row.size() == 2) return std::isnan(row[0] + row[1]) ? -1 : row[1] > row[0];
  const auto found = std::ranges::find(row, topLogit(row));
  return found == row.end() ? -1 : found - row.begin();
}

std::vector<int64_t> decodeCtc(std::span<const int64_t> frames, int64_t blank) {
  std::vector<int64_t> symbols;
  std::ranges::unique_copy(frames, std::back_inserter(symbols));
  std::erase(symbols, blank);
  return symbols;
}

double ScoreRows::logProbability(int64_t index, int64_t choice) const {
  if (choices[index] < 0) return -kInfinity;
  return logSums.empty() ? std::log(row(index)[choice]) : row(index)[choice] - logSums[index];
}

Observation::Observation(const Task& judgedTask, Feed fed, std::span<const Label> given,
                         std::span<const Tensor> floatOutputs, std::span<const Tensor> changedOutputs)
    : task(judgedTask), feed(std::move(fed)), labels(given), expected(floatOutputs), actual(changedOutputs) {
  if (task.scores) scores = compareScores(*this);
}

std::vector<bool> Observation::unpadded(int64_t positions) const {
  std::vector<bool> counts(positions, true);
  const auto mask = feed.find(task.mask);
  if (mask == feed.end() || mask->second.size() != positions) return counts;
  const Tensor marks = toFloat32(mask->second);
  if (std::ranges::count(marks.floats(), 1.0F) == 0) return counts;
  for (int64_t i = 0; i < positions; ++i) counts[i] = marks.floats()[i] != 0;
  return counts;
}

}  // namespace quantscope

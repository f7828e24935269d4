#include "core/score/directions.h"

#include <cmath>

#include "core/formats/convert.h"
#include "core/score/sequel.h"
#include "core/score/task/observation.h"

namespace quantscope {
namespace {

// Each part of a joined output counts by its own size.
void divideByParts(std::span<float> direction, const Tensor& values, const OutputParts& parts) {
  std::array<double, kOutputParts> signals{};
  for (int64_t i = 0; i < values.size(); ++i)
    signals.at(partAt(parts, values.shape(), i)) += std::pow(values.floats()[i], 2);
  for (int64_t i = 0; i < values.size(); ++i) {
    const double signal = signals.at(partAt(parts, values.shape(), i));
    direction[i] *= signal > 0 ? static_cast<float>(1 / std::sqrt(signal)) : 0;
  }
}

// The squared distance of the roots is Σ δ² / 4p. A lone probability brings its complement.
void divideByRoots(std::span<float> direction, const Tensor& probabilities, double rows) {
  constexpr double kLeastProbability = 1e-12;
  const bool isLone = static_cast<double>(probabilities.size()) == rows;
  for (int64_t i = 0; i < probabilities.size(); ++i) {
    const double p = probabilities.floats()[i];
    direction[i] /=
        static_cast<float>(std::sqrt(4 * rows * std::max(isLone ? p * (1 - p) : p, kLeastProbability)));
  }
}

}  // namespace

const Metric& metricOf(const Objective& objective, Aim aim, const Samples& samples) {
  if (aim == Aim::Outputs || samples.synthetic) return kSqnr;
  if (objective.sequelOf(samples)) return kDivergence;
  return !objective.task().embeddings.empty() ? kCosine : objective.task().scores ? kDivergence : kSqnr;
}

Directions::Directions(const Objective& objective, Aim aim, const Subset& subset, OutputsOf outputsOf,
                       const Progress& progress)
    : task_(objective.task()),
      metric_(metricOf(objective, aim, *subset.samples)),
      samples_(*subset.samples),
      outputsOf_(std::move(outputsOf)),
      smooth_(metric_.direction ? task_.smoothOutputs() : std::vector<size_t>()) {
  if (const Sequel* sequel = objective.sequelOf(samples_); sequel && metric_.direction) {
    fromSequel_ = sequel->directions(subset.picks, progress);
    smooth_.clear();  // where it has none, the outputs' noise stands in
    if (!fromSequel_.empty()) return;
  } else if (aim == Aim::Steady && metric_.direction) {
    return;
  }
  const auto first = outputsOf_(subset.picks.front());
  for (size_t i = 0; i < objective.rules().size(); ++i) {
    const OutputRule& rule = objective.rules()[i];
    const size_t output = rule.role.isChoice ? rule.role.scores.value_or(i) : i;
    // What harms a state harms every later step.
    const bool counts =
        rule.judged || std::ranges::count(samples_.streams.feedback, i, &Streams::Feedback::output) > 0;
    if (!counts || !isFloat((*first)[output].type()) || std::ranges::count(smooth_, output) > 0) continue;
    Noisy& noisy = noisy_.emplace_back(Noisy{output, &rule});
    if (const OutputStatistics own = readOutput(i, rule, *first, *first, {});
        own.probabilities && aim != Aim::Steady)
      noisy.rows = own.divergence.whole;
    std::vector<Variation> variations;
    for (const int64_t sample : subset.picks) {
      const Tensor values = toFloat32((*outputsOf_(sample))[output]);
      const ErrorMetrics own = measureError(values.floats(), values.floats());
      if (rule.isCentred) variations.push_back(Variation::of(values.floats(), own));
      noisy.signal += own.signal;
    }
    noisy.signal =
        (rule.isCentred ? centredSignal(variations) : noisy.signal) / static_cast<double>(subset.count());
  }
}

std::map<size_t, Tensor> Directions::of(int64_t sample) const {
  if (!fromSequel_.empty()) return {{samples_.sequel->output(), fromSequel_.at(sample)}};
  const auto outputs = outputsOf_(sample);
  Signs signs(fingerprint("direction", sample));
  std::map<size_t, Tensor> directions;
  for (const size_t output : smooth_) {
    directions[output] = metric_.direction(
        {task_, task_.mask.empty() ? Feed() : samples_.read(sample), {}, *outputs, *outputs}, output, signs);
  }
  for (const Noisy& noisy : noisy_) {
    const Tensor values = toFloat32((*outputs)[noisy.output]);
    const std::span<float> direction =
        (directions[noisy.output] = Tensor(ElementType::Float32, values.shape())).fill<float>();
    for (float& value : direction) value = signs.next();
    if (noisy.rows > 0) {
      divideByRoots(direction, values, noisy.rows);
    } else if (const OutputParts parts = noisy.rule->partsOf(values); !parts.ofSlice.empty()) {
      divideByParts(direction, values, parts);
    } else {
      for (float& value : direction)
        value *= noisy.signal > 0 ? static_cast<float>(1 / std::sqrt(noisy.signal)) : 0;
    }
  }
  return directions;
}

}  // namespace quantscope

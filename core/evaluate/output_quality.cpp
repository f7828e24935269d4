#include "core/evaluate/output_quality.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/formats/convert.h"
#include "core/grids/grid.h"
#include "core/stats/divergence.h"

namespace quantscope {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

int64_t argmax(std::span<const float> row) {
  return std::ranges::find(row, extremes(row).high) - row.begin();
}

// Rows that sum to one, or single values that could be a sigmoid's.
bool holdsProbabilities(std::span<const float> values, int64_t classes) {
  const auto [low, high] = extremes(values);
  if (std::isnan(low) || low < 0 || high > 1) return false;
  double sum = 0;
  for (const float value : values.first(classes)) sum += value;
  return classes == 1 || std::abs(sum - 1) < 0.01;
}

Tensor complementOf(const Tensor& probabilities) {
  Tensor others(ElementType::Float32, probabilities.shape());
  std::ranges::transform(probabilities.floats(), others.fill<float>().begin(), [](float p) { return 1 - p; });
  return others;
}

void compareProbabilities(const Tensor& p, const Tensor& q, QualityMeter::Reading& reading) {
  const Divergence divergence = std::isfinite(reading.error.noise) ? measureDivergence(p.floats(), q.floats())
                                                                   : Divergence{kInfinity, kInfinity};
  reading.divergence += divergence.kullbackLeibler;
  reading.rootNoise += divergence.rootNoise;
}

void compareClasses(std::span<const float> expected, std::span<const float> actual, int64_t classes,
                    std::span<const int64_t> labels, QualityMeter::Reading& reading) {
  const int64_t rows = std::ssize(expected) / classes;
  reading.rows = rows;
  reading.labelled = rows == std::ssize(labels) ? rows : 0;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t before = argmax(expected.subspan(row * classes, classes));
    const int64_t after = argmax(actual.subspan(row * classes, classes));
    reading.agreeing += before == after;
    if (reading.labelled == 0) continue;
    reading.floatCorrect += before == labels[row];
    reading.correct += after == labels[row];
  }
}

// An output that holds the chosen class itself.
void compareChoices(std::span<const float> expected, std::span<const float> actual,
                    std::span<const int64_t> labels, QualityMeter::Reading& reading) {
  reading.rows = std::ssize(expected);
  reading.labelled = expected.size() == labels.size() ? reading.rows : 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    reading.agreeing += expected[i] == actual[i];
    if (reading.labelled == 0) continue;
    reading.floatCorrect += std::llround(expected[i]) == labels[i];
    reading.correct += std::llround(actual[i]) == labels[i];
  }
}

bool holdsScores(const Shape& shape, ClassScores scores) {
  return scores != ClassScores::None && shape.size() <= (scores == ClassScores::PerItem ? 2U : 3U);
}

QualityMeter::Reading compareOutput(const Tensor& reference, const Tensor& changed, ClassScores scores,
                                    std::span<const int64_t> labels) {
  QualityMeter::Reading reading{.numeric = isConvertible(reference.type())};
  if (!reading.numeric) return reading;
  const Tensor expected = toFloat32(reference);
  if (changed.shape() != reference.shape() || !isConvertible(changed.type())) {
    reading.error = measureError(expected.floats(), expected.floats());
    reading.error.noise = reading.error.maximum = reading.rootNoise = kInfinity;
    return reading;
  }
  const Tensor actual = toFloat32(changed);
  reading.error = measureError(expected.floats(), actual.floats());
  if (expected.size() == 0) return reading;
  if (!isFloat(reference.type())) {
    compareChoices(expected.floats(), actual.floats(), labels, reading);
    return reading;
  }

  // A classifier's scores may keep trailing axes of size one.
  Shape shape = reference.shape();
  while (shape.size() > 2 && shape.back() == 1) shape.pop_back();
  const int64_t classes = shape.empty() ? 1 : shape.back();
  reading.probabilities = holdsProbabilities(expected.floats(), classes);
  if (classes > 1 && (reading.probabilities || holdsScores(shape, scores)))
    compareClasses(expected.floats(), actual.floats(), classes, labels, reading);
  if (!reading.probabilities) return reading;
  reading.distributions = expected.size() / classes;
  compareProbabilities(expected, actual, reading);
  if (classes == 1) compareProbabilities(complementOf(expected), complementOf(actual), reading);
  return reading;
}

std::optional<double> ratio(double part, int64_t whole) {
  return whole > 0 ? std::optional(part / static_cast<double>(whole)) : std::nullopt;
}

}  // namespace

const OutputQuality* Quality::worst() const {
  const auto found = std::ranges::min_element(
      outputs, {}, [](const OutputQuality& output) { return output.error.sqnrDb(); });
  return found == outputs.end() ? nullptr : &*found;
}

double Quality::sqnrDb() const {
  return outputs.empty() ? std::numeric_limits<double>::quiet_NaN() : worst()->error.sqnrDb();
}

QualityMeter::QualityMeter(const std::vector<Port>& outputs, const Samples& samples) : samples_(samples) {
  for (const Port& output : outputs) totals_.push_back({.name = output.name, .sum = {.probabilities = true}});
}

QualityMeter::QualityMeter(const Model& model, const Samples& samples)
    : QualityMeter(model.outputs, samples) {
  std::vector<ClassScores> scores = findClassScores(model);
  // Labels say that it is a classifier, even where its graph does not.
  if (!samples.labels.empty() && std::ranges::count(scores, ClassScores::None) == std::ssize(scores))
    std::ranges::fill(scores, ClassScores::PerPosition);
  for (size_t i = 0; i < totals_.size(); ++i) totals_[i].scores = scores[i];
}

std::vector<QualityMeter::Reading> QualityMeter::compare(int64_t sample, std::span<const Tensor> reference,
                                                         std::span<const Tensor> actual) const {
  const size_t batch = samples_.labels.size() / samples_.count();
  const auto labels = std::span(samples_.labels).subspan(sample * batch, batch);
  std::vector<Reading> readings;
  readings.reserve(totals_.size());
  for (size_t i = 0; i < totals_.size(); ++i)
    readings.push_back(compareOutput(reference[i], actual[i], totals_[i].scores, labels));
  return readings;
}

void QualityMeter::add(int64_t sample, std::span<const Reading> readings) {
  ++count_;
  for (size_t i = 0; i < totals_.size(); ++i) {
    const Reading& reading = readings[i];
    Total& total = totals_[i];
    Reading& sum = total.sum;
    sum.error += reading.error;
    sum.numeric |= reading.numeric;
    sum.probabilities &= reading.probabilities;
    for (const auto count : {&Reading::rows, &Reading::agreeing, &Reading::labelled, &Reading::correct,
                             &Reading::floatCorrect, &Reading::distributions}) {
      sum.*count += reading.*count;
    }
    sum.divergence += reading.divergence;
    sum.rootNoise += reading.rootNoise;
    if (!total.worstSqnrDb || reading.error.sqnrDb() < *total.worstSqnrDb) {
      total.worstSqnrDb = reading.error.sqnrDb();
      total.worstSample = sample;
    }
  }
}

Quality QualityMeter::result() const {
  Quality quality{.sampleCount = count_, .synthetic = samples_.synthetic};
  for (const auto& [name, scores, sum, worstSample, worstSqnrDb] : totals_) {
    if (!sum.numeric) continue;
    const int64_t distributions = sum.probabilities ? sum.distributions : 0;
    quality.outputs.push_back({
        .name = name,
        .error = sum.error,
        .top1Agreement = ratio(static_cast<double>(sum.agreeing), sum.rows),
        .klDivergence = ratio(std::max(sum.divergence, 0.0), distributions),
        .accuracy = ratio(static_cast<double>(sum.correct), sum.labelled),
        .floatAccuracy = ratio(static_cast<double>(sum.floatCorrect), sum.labelled),
        .worstSample = worstSample,
        .worstSampleSqnrDb = *worstSqnrDb,
        .steadyNoise = ratio(sum.rootNoise, distributions).value_or(std::pow(10, -sum.error.sqnrDb() / 10)),
    });
  }
  return quality;
}

}  // namespace quantscope

#include "core/score/output_quality.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/formats/convert.h"
#include "core/grids/grid.h"
#include "core/score/task/observation.h"
#include "core/stats/divergence.h"
#include "core/tensor/strings.h"

namespace quantscope {
namespace {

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

void compareProbabilities(const Tensor& p, const Tensor& q, OutputStatistics& stats) {
  const Divergence divergence = std::isfinite(stats.parts.back().noise)
                                    ? measureDivergence(p.floats(), q.floats())
                                    : Divergence{kInfinity, kInfinity};
  stats.divergence.part += divergence.kullbackLeibler;
  stats.rootNoise += divergence.rootNoise;
}

// `choices(row)` gives the float model's and the other's.
void countChoices(int64_t rows, std::span<const int64_t> labels, OutputStatistics& stats,
                  const auto& choices) {
  stats.agreement.whole = static_cast<double>(rows);
  stats.accuracy.whole = rows == std::ssize(labels) ? stats.agreement.whole : 0;
  for (int64_t row = 0; row < rows; ++row) {
    const auto [before, after] = choices(row);
    stats.agreement.part += before == after;
    if (stats.accuracy.whole == 0) continue;
    stats.floatCorrect += before == labels[row];
    stats.accuracy.part += after == labels[row];
  }
}

void compareClasses(const Aligned& values, const OutputRule& rule, std::span<const int64_t> labels,
                    OutputStatistics& stats) {
  // A classifier's scores may keep trailing axes of size one.
  Shape shape = values.expected.shape();
  while (shape.size() > 2 && shape.back() == 1) shape.pop_back();
  const int64_t classes = shape.empty() ? 1 : shape.back();
  const int64_t rows = values.expected.size() / classes;
  stats.probabilities = holdsProbabilities(values.expected.floats(), classes);
  const bool holdsScores =
      rule.scores != ClassScores::None && shape.size() <= (rule.scores == ClassScores::PerItem ? 2U : 3U);
  const auto choiceIn = [&](const Tensor& scores, int64_t row) -> int64_t {
    return classes > 1 ? argmax(scores.floats().subspan(row * classes, classes)) : scores.floats()[row] > 0.5;
  };
  if (classes > 1 ? stats.probabilities || holdsScores : rule.role.isSigmoid) {
    countChoices(rows, labels, stats, [&](int64_t row) {
      return std::pair(choiceIn(values.expected, row), choiceIn(values.actual, row));
    });
  }
  if (!stats.probabilities) return;
  stats.divergence.whole = static_cast<double>(rows);
  compareProbabilities(values.expected, values.actual, stats);
  if (classes == 1) compareProbabilities(complementOf(values.expected), complementOf(values.actual), stats);
}

// None if they are no numbers, or cannot be brought together, which is an infinite error.
std::optional<Aligned> alignNumbers(const Tensor& reference, const Tensor& changed, bool selection,
                                    OutputStatistics& stats) {
  if (!isConvertible(reference.type())) return {};
  const Tensor expected = toFloat32(reference);
  if (isConvertible(changed.type()) && changed.shape().size() == reference.shape().size())
    return align(expected, toFloat32(changed), selection);
  ErrorMetrics& error = stats.parts.back() = measureError(expected.floats(), expected.floats());
  error.noise = error.maximum = stats.rootNoise = kInfinity;
  return {};
}

void compareNames(const Tensor& expected, const Tensor& actual, OutputStatistics& stats) {
  stats.agreement.whole = static_cast<double>(std::max(expected.size(), actual.size()));
  if (actual.type() != ElementType::String) return;
  for (int64_t i = 0; i < std::min(expected.size(), actual.size()); ++i)
    stats.agreement.part += stringsOf(expected)[i] == stringsOf(actual)[i];
}

std::optional<double> ratio(double part, double whole) {
  return whole > 0 ? std::optional(part / whole) : std::nullopt;
}

// Parts of hardly any values are what a stray sample left there, unless the task names them.
bool partCounts(const PartErrors& parts, size_t part) {
  constexpr int64_t kFewestInThousand = 5;
  int64_t all = 0;
  for (const ErrorMetrics& each : parts) all += each.count;
  const ErrorMetrics& own = parts.at(part);
  const bool isNamed = part <= static_cast<size_t>(OutputPart::BoxScores);
  return own.count > 0 && (isNamed || 1000 * own.count >= kFewestInThousand * all) &&
         (own.signal > 0 || own.count == all);
}

size_t worstOf(const PartErrors& parts) {
  std::array<double, kOutputParts> decibels{};
  for (size_t i = 0; i < kOutputParts; ++i) {
    decibels.at(i) =
        partCounts(parts, i) ? std::min(parts.at(i).sqnrDb(), std::numeric_limits<double>::max()) : kInfinity;
  }
  return std::ranges::min_element(decibels) - decibels.begin();
}

void measureParts(const Aligned& values, const OutputRule& rule, OutputStatistics& stats) {
  const auto parts = splitParts(values, rule.partsOf(values.expected));
  if (rule.guard == OutputRule::Guard::Parts) stats.variations.resize(kOutputParts);
  for (size_t i = 0; i < kOutputParts; ++i) {
    const Aligned& part = parts.at(i);
    if (part.expected.size() == 0) continue;
    stats.parts.at(i) = measureError(part.expected.floats(), part.actual.floats());
    if (rule.guard == OutputRule::Guard::Parts && i > static_cast<size_t>(OutputPart::BoxScores))
      stats.variations[i] = Variation::of(part.expected.floats(), stats.parts.at(i));
  }
}

void measureColumns(const Aligned& values, OutputStatistics& stats) {
  const int64_t width = values.expected.shape().size() == 2 ? values.expected.shape().back() : 1;
  for (int64_t column = 0; column < width; ++column) {
    const auto columnOf = [&](const Tensor& table) {
      std::vector<float> own;
      for (int64_t i = column; i < table.size(); i += width) own.push_back(table.floats()[i]);
      return own;
    };
    const std::vector<float> expected = columnOf(values.expected);
    stats.variations.push_back(Variation::of(expected, measureError(expected, columnOf(values.actual))));
  }
}

using Readings = std::span<const std::pair<int64_t, const OutputStatistics*>>;

// For each part or column, those of all samples.
std::vector<std::vector<Variation>> variationsIn(Readings statistics) {
  std::vector<std::vector<Variation>> all;
  for (size_t sample = 0; sample < statistics.size(); ++sample) {
    const std::vector<Variation>& own = statistics[sample].second->variations;
    all.resize(std::max(all.size(), own.size()), std::vector<Variation>(statistics.size()));
    for (size_t i = 0; i < own.size(); ++i) all[i][sample] = own[i];
  }
  return all;
}

}  // namespace

OutputParts OutputRule::partsOf(const Tensor& values) const {
  const bool isJoined = (role.isJoined && !isCentred) || !parts.ofSlice.empty();
  return isJoined ? quantscope::partsOf(values, parts) : OutputParts();
}

OutputStatistics readOutput(size_t output, const OutputRule& rule, std::span<const Tensor> expected,
                            std::span<const Tensor> actual, std::span<const int64_t> labels) {
  const OutputRole& role = rule.role;
  OutputStatistics stats{.changedShape = expected[output].shape() != actual[output].shape()};
  if (expected[output].type() == ElementType::String) compareNames(expected[output], actual[output], stats);
  std::optional<Aligned> values = alignNumbers(expected[output], actual[output], role.isSelection, stats);
  if (values) stats.rowsLeftOut = values->rowsLeftOut;
  if (values && (role.isChoice || !isFloat(expected[output].type()))) {
    countChoices(values->expected.size(), labels, stats, [&](int64_t i) {
      return std::pair(std::llround(values->expected.floats()[i]), std::llround(values->actual.floats()[i]));
    });
  }
  if (role.isChoice) {
    if (!role.scores || actual[*role.scores].type() == ElementType::Undefined) return stats;
    values = alignNumbers(expected[*role.scores], actual[*role.scores], role.isSelection, stats);
  }
  if (!values) return stats;
  measureParts(*values, rule, stats);
  if (rule.guard == OutputRule::Guard::Columns) measureColumns(*values, stats);
  if (!role.isChoice && !role.isSelection && isFloat(expected[output].type()) && values->expected.size() > 0)
    compareClasses(*values, rule, labels, stats);
  return stats;
}

OutputQuality poolOutput(const OutputRule& rule,
                         std::span<const std::pair<int64_t, const OutputStatistics*>> statistics) {
  OutputQuality quality{.name = rule.name,
                        .judged = rule.judged,
                        .isChoice = rule.role.isChoice,
                        .worstSampleSqnrDb = std::nan("")};
  OutputStatistics sum{.probabilities = true};
  for (const auto& [sample, stats] : statistics) {
    for (size_t part = 0; part < sum.parts.size(); ++part) sum.parts[part] += stats->parts[part];
    for (const auto share :
         {&OutputStatistics::agreement, &OutputStatistics::accuracy, &OutputStatistics::divergence}) {
      (sum.*share).part += (stats->*share).part;
      (sum.*share).whole += (stats->*share).whole;
    }
    sum.probabilities &= stats->probabilities;
    sum.floatCorrect += stats->floatCorrect;
    sum.rootNoise += stats->rootNoise;
    quality.changedShapes += stats->changedShape;
    quality.rowsLeftOut += stats->rowsLeftOut;
    const ErrorMetrics& own = stats->parts[worstOf(stats->parts)];
    if (own.count == 0 || own.sqnrDb() >= quality.worstSampleSqnrDb) continue;
    quality.worstSampleSqnrDb = own.sqnrDb();
    quality.worstSample = sample;
  }
  for (const ErrorMetrics& part : sum.parts) quality.error += part;
  quality.worstPart = worstOf(sum.parts);
  quality.sqnrDb = quality.error.count > 0 ? sum.parts[quality.worstPart].sqnrDb() : std::nan("");
  quality.signal = sum.parts[quality.worstPart].signal;
  if (rule.isCentred && quality.error.signal > 0) {
    quality.signal = 0;
    for (const auto& column : variationsIn(statistics)) quality.signal += centredSignal(column);
    quality.sqnrDb = 10 * std::log10(quality.signal / quality.error.noise);
  }
  const double distributions = sum.probabilities ? sum.divergence.whole : 0;
  quality.top1Agreement = ratio(sum.agreement.part, sum.agreement.whole);
  quality.klDivergence = ratio(std::max(sum.divergence.part, 0.0), distributions);
  quality.accuracy = ratio(sum.accuracy.part, sum.accuracy.whole);
  quality.floatAccuracy = ratio(sum.floatCorrect, sum.accuracy.whole);
  if (quality.error.count > 0)
    quality.steadyNoise = ratio(sum.rootNoise, distributions).value_or(std::pow(10, -quality.sqnrDb / 10));
  return quality;
}

std::vector<Share> weakestPartOf(const OutputRule& rule, Readings statistics) {
  PartErrors parts;
  for (const auto& [sample, stats] : statistics) {
    for (size_t part = 0; part < parts.size(); ++part) parts[part] += stats->parts[part];
  }
  const auto all = variationsIn(statistics);
  std::vector<Share> weakest;
  double most = -1;
  for (size_t i = 0; i < all.size(); ++i) {
    const double signal = centredSignal(all[i]);
    if (signal <= 0 || (rule.guard == OutputRule::Guard::Parts && !partCounts(parts, i))) continue;
    std::vector<Share> shares;
    double noise = 0;
    for (const Variation& sample : all[i]) {
      shares.push_back({sample.noise, signal / static_cast<double>(all[i].size())});
      noise += sample.noise;
    }
    if (noise / signal <= most) continue;
    most = noise / signal;
    weakest = std::move(shares);
  }
  return weakest;
}

}  // namespace quantscope

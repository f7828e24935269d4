#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/model/class_scores.h"
#include "core/score/output_parts.h"
#include "core/score/task/output_roles.h"
#include "core/score/variation.h"

namespace quantscope {

using PartErrors = std::array<ErrorMetrics, kOutputParts>;

// One output of a changed model against the float model's, for one sample.
struct OutputStatistics {
  PartErrors parts;                   // of choices, the error of the scores behind them
  std::vector<Variation> variations;  // by part or by column, if the rule guards them
  bool changedShape = false;
  bool probabilities = false;
  int64_t rowsLeftOut = 0;
  Share agreement;
  Share accuracy;
  double floatCorrect = 0;
  Share divergence;  // over the distributions
  double rootNoise = 0;
};

// How one output is compared.
struct OutputRule {
  // What must not be lost, though the task's metrics would not show it.
  enum class Guard { Nothing, Parts, Columns };

  std::string name;
  OutputRole role;
  ClassScores scores = ClassScores::None;
  bool judged = true;
  OutputParts parts;  // as far as the task names them
  Guard guard = Guard::Nothing;
  bool isCentred = false;  // its SQNR is that of what varies around its mean

  OutputParts partsOf(const Tensor& values) const;
};

// `expected` and `actual` hold all outputs, with the scores exposed.
OutputStatistics readOutput(size_t output, const OutputRule& rule, std::span<const Tensor> expected,
                            std::span<const Tensor> actual, std::span<const int64_t> labels);

// The same, pooled over samples.
struct OutputQuality {
  std::string name;
  bool judged = true;  // it counts in the metrics and searches
  bool isChoice = false;
  ErrorMetrics error;
  double sqnrDb = 0;  // of its worst part; NaN where no number was compared
  size_t worstPart = 0;
  double signal = 0;                    // that this SQNR is of
  std::optional<double> top1Agreement;  // over the last axis, where that holds classes
  std::optional<double> klDivergence;   // mean, in nats, where the output holds probabilities
  std::optional<double> accuracy;       // with labels
  std::optional<double> floatAccuracy;
  int64_t worstSample = 0;
  double worstSampleSqnrDb = 0;
  int64_t changedShapes = 0;  // samples on which the two models' lengths differ
  int64_t rowsLeftOut = 0;
  // Noise over signal like SQNR's, but for probabilities it is taken between their square roots,
  // which a few near-ties sway far less.
  double steadyNoise = 0;

  bool isMeasured() const { return error.count > 0 || (isChoice && top1Agreement); }
};

// Each stats comes with its sample's index.
OutputQuality poolOutput(const OutputRule& rule,
                         std::span<const std::pair<int64_t, const OutputStatistics*>> statistics);

// The noise and the varying signal of each sample, in the guarded part or column that has the least of that
// signal for its noise. Empty if there is none.
std::vector<Share> weakestPartOf(const OutputRule& rule,
                                 std::span<const std::pair<int64_t, const OutputStatistics*>> statistics);

}  // namespace quantscope

#pragma once

#include <optional>
#include <span>
#include <string>

#include "core/model/class_scores.h"
#include "core/score/alignment.h"
#include "core/score/task/output_roles.h"
#include "core/stats/confidence.h"

namespace quantscope {

// One output of a changed model against the float model's, for one sample.
struct OutputStatistics {
  PartErrors parts;  // of choices, the error of the scores behind them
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
  std::string name;
  OutputRole role;
  ClassScores scores = ClassScores::None;
  bool judged = true;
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

}  // namespace quantscope

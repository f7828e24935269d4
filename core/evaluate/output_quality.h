#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/data/samples.h"
#include "core/model/class_scores.h"
#include "core/stats/error_metrics.h"

namespace quantscope {

// One output of a changed model against the float model's, pooled over samples.
struct OutputQuality {
  std::string name;
  ErrorMetrics error;
  std::optional<double> top1Agreement;  // over the last axis, where that holds classes
  std::optional<double> klDivergence;   // mean, in nats, where the output holds probabilities
  std::optional<double> accuracy;       // with labels
  std::optional<double> floatAccuracy;
  int64_t worstSample = 0;
  double worstSampleSqnrDb = 0;
  // Noise over signal like SQNR's, but for probabilities it is taken between their square roots,
  // which a few near-ties sway far less. Searches steer by it.
  double steadyNoise = 0;
};

struct Quality {
  std::vector<OutputQuality> outputs;  // those that are numeric tensors
  int64_t sampleCount = 0;
  bool synthetic = false;

  const OutputQuality* worst() const;  // by SQNR; null without outputs
  double sqnrDb() const;               // the worst output's; NaN without outputs
};

// Pools comparisons of outputs. Add samples in a fixed order, and the result is repeatable.
class QualityMeter {
 public:
  // One sample's share, which can be computed on any thread.
  struct Reading {
    ErrorMetrics error;
    bool numeric = false;
    bool probabilities = false;
    int64_t rows = 0;  // of classes
    int64_t agreeing = 0;
    int64_t labelled = 0;
    int64_t correct = 0;
    int64_t floatCorrect = 0;
    int64_t distributions = 0;
    double divergence = 0;
    double rootNoise = 0;
  };

  // Gives class figures only to outputs that hold probabilities, scores (findClassScores) or integers.
  QualityMeter(const Model& model, const Samples& samples);
  // Without a graph to go by, any output may hold scores.
  QualityMeter(const std::vector<Port>& outputs, const Samples& samples);

  std::vector<Reading> compare(int64_t sample, std::span<const Tensor> reference,
                               std::span<const Tensor> actual) const;
  void add(int64_t sample, std::span<const Reading> readings);
  Quality result() const;

 private:
  struct Total {
    std::string name;
    ClassScores scores = ClassScores::PerPosition;
    Reading sum;
    int64_t worstSample = 0;
    std::optional<double> worstSqnrDb;
  };

  const Samples& samples_;
  std::vector<Total> totals_;
  int64_t count_ = 0;
};

}  // namespace quantscope

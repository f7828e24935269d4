#pragma once

#include <string>
#include <vector>

#include "core/base/diagnostic.h"
#include "core/plan/judging.h"
#include "core/score/metric.h"
#include "core/score/output_quality.h"

namespace quantscope {

// A changed model against the float one, pooled over samples.
struct Quality {
  // How one sample fared.
  struct Sample {
    int64_t index = 0;
    double loss = 0;       // by the steady metric
    bool flipped = false;  // its answer is no longer the float model's
  };

  TaskKind task = TaskKind::Other;
  std::string taskDescription;
  std::vector<MetricValue> figures;  // all that apply, the headline first
  MetricValue steady;                // the one that responds smoothly, by which layers are compared
  std::vector<OutputQuality> outputs;
  std::string weakestOutput;  // that the figure of kPartSqnr is of
  std::vector<Sample> samples;
  // Both are about a share of the signal, and add up over layers. Searches steer by them.
  double taskNoise = 0;
  double outputNoise = 0;
  MetricValue cautiousSqnr;  // for probabilities, also no better than that of their roots
  int64_t sampleCount = 0;
  bool synthetic = false;
  bool heldOut = false;  // they are the calibration samples that played no part in fitting the weights
  Diagnostics warnings;

  MetricValue headline() const { return figures.empty() ? MetricValue() : figures.front(); }
  double sqnrDb() const;  // of the worst judged output; NaN if none was measured
  // By which a few samples tell two encodings apart. A classifier is too sure of a few samples for their
  // divergence to say much, but a sequence has many positions.
  double validationError() const;
  double leastSqnrDb() const;         // the same of all outputs
  const MetricValue* ruined() const;  // one that shows the task to be clearly lost; else null
};

std::string describeLoss(const Quality& quality);  // of one that is ruined()

// Why the metric is not among the figures, and what would bring it there.
std::string whyUnmeasured(const Metric& metric, const Quality& quality);

// "64 samples", "8 synthetic inputs" or "8 held-out samples".
std::string countedSamples(int64_t count, bool synthetic, bool heldOut = false);
inline std::string basisOf(const Quality* quality) {
  return quality ? countedSamples(quality->sampleCount, quality->synthetic, quality->heldOut) : "no samples";
}

}  // namespace quantscope

#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/stats/error_metrics.h"
#include "core/study/workspace.h"

namespace quantscope {

// One layer under a plan, for plotting.
class AppliedPlan;

struct LayerDetail {
  Histogram original;   // of the weights that get quantized
  Histogram quantized;  // the same bins; no counts for a kept layer
  Histogram error;      // of quantized less original; likewise
  std::vector<Interval> channelRanges;
  std::vector<double> channelSqnrDb;
  std::optional<Interval> clip;  // the outermost values that the grid reaches
  double clippedShare = 0;       // of weights beyond their own tile's reach
  bool isDraft = false;
  bool differsFromStored = false;  // folding or equalization changed the weights first
};

LayerDetail describeLayer(const AppliedPlan& applied, size_t layer, const Progress& progress = {});

struct FormatTrial {
  Scheme scheme;  // the layer's, with this format
  int64_t bytes = 0;
  ErrorMetrics error;   // of the stored weights, rounded to nearest
  bool allowed = true;  // by the plan's target
};

// One for each row of the format table, widest first. Needs no samples.
std::vector<FormatTrial> tryEveryFormat(const Model& model, const Plan& plan, size_t layer,
                                        const Progress& progress = {});

// What a layer's input held over the calibration samples.
struct InputActivations {
  std::string tensor;
  Statistics statistics;
  int64_t sampleCount = 0;
  bool synthetic = false;
  double spread = 1;  // of its channels; see Statistics
};

// One entry for each of Model::layers; none for embeddings, kept layers and those in nested graphs,
// or if the model cannot be run. Calibrates on the first call.
std::vector<std::optional<InputActivations>> describeActivations(const Workspace& workspace,
                                                                 const Progress& progress = {});

// The interval that the plan's grid covers on the layer's input; none where that is not calibrated.
std::optional<Interval> activationClip(const AppliedPlan& applied, size_t layer);

}  // namespace quantscope

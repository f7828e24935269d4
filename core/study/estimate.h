#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "core/base/diagnostic.h"
#include "core/precision/island.h"
#include "core/stats/error_metrics.h"
#include "core/study/workspace.h"

namespace quantscope {

class AppliedPlan;

struct LayerEstimate {
  Scheme scheme;               // what the layer really gets
  Diagnostics notes;           // why it stays float, or gets other than was asked for; else empty
  int64_t bytes = 0;           // codes, scales and zero points
  int64_t memoryBytes = 0;     // that they take once the runtime has loaded them
  ErrorMetrics error;          // of the weights
  double step = 0;             // the widest on its grid; 0 without a scale
  double errorBound = 0;       // half the step, which nearest rounding exceeds only where it clips
  bool integerKernel = false;  // its nodes are in the form that the backend runs on integers
  std::string offIntegerPath;  // why not, where it has quantized activations
};

// What a plan does to size and weights. Running the model is needed only to calibrate.
struct Estimate {
  std::vector<LayerEstimate> layers;  // one for each of Model::layers
  int64_t fileBytes = 0;              // of the export
  int64_t memoryBytes = 0;            // of its weights and constants, once it is loaded
  double bitsPerWeight = 0;           // over quantizable layers, scales included
  int opset = 0;
  bool usesSamples = false;                        // for activations or for rounding
  std::unordered_set<std::string> integerResults;  // of the nodes that compute on integers
  std::vector<Island> islands;                     // of float32, if the plan computes in float16
  Diagnostics warnings;
};

// Cached layer by layer, so an edit costs only what it changed.
Estimate estimatePlan(const Workspace& workspace, const Plan& plan, const Progress& progress = {});

Estimate estimateOf(const AppliedPlan& applied, const Plan& plan);

}  // namespace quantscope

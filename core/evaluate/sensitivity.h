#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/evaluate/workspace.h"

namespace quantscope {

enum class SensitivityMode {
  Alone,   // the layer gets its scheme, and all others stay float
  Spared,  // the layer stays float, and all others get theirs
};

// Figures are the model's output SQNR.
struct LayerSensitivity {
  size_t layer = 0;
  Scheme scheme;
  double outputSqnrDb = 0;
  // Where the layer has quantized activations: with only its weights, or only its activations, changed.
  std::optional<double> weightsSqnrDb;
  std::optional<double> activationsSqnrDb;
};

struct Sensitivity {
  SensitivityMode mode = SensitivityMode::Alone;
  std::vector<LayerSensitivity> layers;  // those that the plan quantizes, in graph order
  double planSqnrDb = 0;                 // of the whole plan
  int64_t sampleCount = 0;
  bool synthetic = false;

  bool informsSuggestions() const { return mode == SensitivityMode::Alone && !synthetic; }
};

// On the evaluation samples. `onLayer` gets each result as it arrives, on the calling thread.
// Throws InputError if the model cannot be run.
Sensitivity measureSensitivity(const Workspace& workspace, const Plan& plan, SensitivityMode mode,
                               const Progress& progress = {},
                               const std::function<void(const LayerSensitivity&)>& onLayer = {});

}  // namespace quantscope

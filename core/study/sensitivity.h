#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/score/quality.h"
#include "core/study/workspace.h"

namespace quantscope {

enum class SensitivityMode {
  Alone,   // the layer gets its scheme, and all others stay float
  Spared,  // the layer stays float, and all others get theirs
};

// What a plan does to the model's output.
struct Effect {
  double sqnrDb = 0;
  MetricValue steady;  // by which layers are compared

  static Effect of(const Quality& quality) { return {quality.sqnrDb(), quality.steady}; }
  double decibels() const { return steady.decibels(); }  // higher is better
  std::string text() const { return formatValue(*steady.metric, steady.value); }
};

struct LayerSensitivity {
  size_t layer = 0;
  Scheme scheme;
  Effect whole;
  // Where the layer has quantized activations: with only its weights, or only its activations, changed.
  std::optional<Effect> weights;
  std::optional<Effect> activations;
  bool reached = true;  // by any sample; if not, the figures say nothing
};

class ErrorBudget;

struct Sensitivity {
  SensitivityMode mode = SensitivityMode::Alone;
  std::vector<LayerSensitivity> layers;  // those that the plan quantizes, in graph order
  Effect plan;
  int64_t sampleCount = 0;
  bool synthetic = false;

  std::shared_ptr<const ErrorBudget> predictedBy;  // null if it was measured
  std::vector<std::string>
      obstacles;  // operators without a gradient rule; the layers before them were run alone
};

// With no run of the model. `scale` is what a measured plan has shown the predictions to be off by.
Sensitivity predictSensitivity(const std::shared_ptr<const ErrorBudget>& by, const Plan& plan,
                               SensitivityMode mode, double scale = 1);
// From gradients of the steady metric alone, on as many calibration samples as they ever take.
Sensitivity predictSensitivity(const Workspace& workspace, const Plan& plan, SensitivityMode mode,
                               const Progress& progress);

// On the evaluation samples. `onLayer` gets each result as it arrives, on the calling thread.
// Throws InputError if the model cannot be run.
Sensitivity measureSensitivity(const Workspace& workspace, const Plan& plan, SensitivityMode mode,
                               const Progress& progress = {},
                               const std::function<void(const LayerSensitivity&)>& onLayer = {});

}  // namespace quantscope

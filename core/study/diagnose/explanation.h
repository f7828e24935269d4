#pragma once

#include "core/study/diagnose/broken_samples.h"
#include "core/study/diagnose/error_path.h"
#include "core/study/timing.h"

namespace quantscope {

// Each layer's time in the float model and under a plan, by Model::layers.
struct LayerTimes {
  std::vector<LayerTime> before;
  std::vector<LayerTime> after;
};
LayerTimes compareLayerTimes(const Workspace& workspace, const Plan& plan,
                             const Progress& progress = {});  // throws Error

// Where a subject's error is born, what it breaks, and what it buys.
struct Explanation {
  ErrorPath path;
  std::vector<Answers> samples;
  std::optional<LayerTimes> times;  // of a plan that runs whole at the runtime's defaults
};

Explanation explain(const Workspace& workspace, const Subject& subject, const Quality& quality,
                    const Progress& progress = {});

}  // namespace quantscope

#pragma once

#include <optional>
#include <vector>

#include "core/run/subset.h"
#include "core/stats/error_metrics.h"
#include "core/study/workspace.h"

namespace quantscope {

inline constexpr Budget kLayerOutputBudget{.samples = 8, .tokens = 400};

// Each layer's own output error: its nodes are fed the float model's activations, on a few of
// the evaluation samples. A layer inside If, Loop or Scan is measured at that node's
// outputs. One entry for each of Model::layers; none for a kept layer or a model that cannot be run.
// Cached layer by layer.
std::vector<std::optional<ErrorMetrics>> measureLayerOutputs(const Workspace& workspace, const Plan& plan,
                                                             const Progress& progress = {});

}  // namespace quantscope

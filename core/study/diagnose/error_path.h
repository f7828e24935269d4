#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/progress.h"
#include "core/plan/plan.h"
#include "core/stats/error_metrics.h"
#include "core/study/diagnose/layer_costs.h"

namespace quantscope {

class Workspace;
// What is diagnosed: a plan or, in its place, a quantized file from any tool.
struct Subject {
  Plan plan;  // says how it is judged, in either case
  std::shared_ptr<const Model> file;
};

// The error that has built up in each tensor of the main graph, from all that is quantized before it.
struct ErrorPath {
  struct Point {
    std::string tensor;
    std::string op;               // that makes it
    std::optional<size_t> layer;  // whose result it is
    ErrorMetrics error;
  };

  std::vector<Point> points;  // in graph order; only float tensors that both graphs have under one name
  int64_t sampleCount = 0;
  std::optional<int64_t> sample;  // if it is of one alone
  std::string cutShort;           // why it ends before the model does

  // By the error budget, for a plan with real samples. A tensor's SQNR can fall far where the output does not
  // care, so this says which layer is to blame.
  LayerCosts costs;

  // The layer's result whose SQNR lies furthest under that of all layers' before it; null if fewer than two
  // lose anything.
  const Point* steepestFall() const;

  std::optional<size_t> culprit() const;  // the layer with the most error by the budget, or else that one
};

// On one of the evaluation samples, or else on an even few. Throws InputError if the subject cannot be run.
ErrorPath traceError(const Workspace& workspace, const Subject& subject, std::optional<int64_t> sample = {},
                     const Progress& progress = {});

}  // namespace quantscope

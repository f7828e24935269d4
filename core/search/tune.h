#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/evaluate/workspace.h"

namespace quantscope {

struct TuneGoal {
  enum class Kind {
    MaxSize,         // the least error within `limit` bytes of file
    MinSqnr,         // the smallest file whose output keeps `limit` dB
    MaxWeightError,  // for each layer, the lowest width whose weight RMSE is within `limit`
  };

  Kind kind = Kind::MaxSize;
  double limit = 0;
};

// A plan on the plot of size against error.
struct FrontierPoint {
  enum class Origin { Uniform, Searched };

  Origin origin = Origin::Searched;
  std::string label;  // "int4", "int8 asymmetric"; for a searched plan, its bits per weight
  Plan plan;
  int64_t bytes = 0;
  double sqnrDb = 0;     // of the model's output; NaN if the model cannot be run
  bool measured = true;  // else predicted from single layers
};

struct Tuned {
  FrontierPoint best;  // the nearest reachable plan where the goal is not met
  bool met = false;
  bool cancelled = false;  // `best` is then the best so far
  std::string summary;     // one or two sentences: what was reached, and on which samples
  std::vector<FrontierPoint> frontier;
};

// Chooses each layer's format, granularity and rounding, within the target's limits and around pinned
// layers. Uses the calibration samples only, and gives the same plan at any thread count. A stop throws
// Cancelled only before there is any plan. `onPoint` is called on the calling thread. Throws InputError
// if the goal needs a run and the model cannot be run.
Tuned tunePlan(const Workspace& workspace, const Plan& plan, const TuneGoal& goal,
               const Progress& progress = {}, const std::function<void(const FrontierPoint&)>& onPoint = {});

// int8 symmetric and asymmetric, int4, fp16 and bf16 for every layer's weights, with float
// activations, measured on the evaluation samples.
std::vector<FrontierPoint> measureUniformPlans(const Workspace& workspace, const Plan& plan,
                                               const Progress& progress = {});

}  // namespace quantscope

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/score/limits.h"
#include "core/study/workspace.h"

namespace quantscope {

struct TuneGoal {
  enum class Minimize {
    Size,
    Latency,
    Error,
    FloatWork,  // the multiplications that are not on integers, and then the size; it needs no timing
  };

  std::vector<Limit> limits;
  std::optional<Minimize> minimize;  // by default the size, or the error if only size and latency are limited
  // Instead of a search: for each layer, the lowest width whose weight RMSE is within this.
  std::optional<double> weightError;
  std::string command;  // for a limit on the metric `command`
  std::optional<double> seconds;

  const Limit* limitOn(const Metric& metric) const { return findLimit(limits, metric); }
};

// For a plan's own goal, where the result will be held to it anyway. Within a size, the least error is the
// best that a limit on the loss can get, and the evaluation samples judge that better than the search's
// would.
TuneGoal searchFor(const Goal& goal);

void checkGoal(const TuneGoal& goal);  // throws InputError if it leaves nothing to search for

// A plan on the plot of size against quality.
struct FrontierPoint {
  enum class Origin { Uniform, Searched, Kept, Edited };

  Origin origin = Origin::Searched;
  std::string label;  // "int4", "int8 asymmetric"; for a searched plan, its bits per weight
  Plan plan;
  int64_t bytes = 0;
  std::vector<MetricValue> figures;  // the headline first; none if the model cannot be run
  bool measured = true;              // else predicted by the error budget

  MetricValue headline() const { return figures.empty() ? MetricValue() : figures.front(); }
  double sqnrDb() const;  // NaN if unknown
};

struct Tuned {
  FrontierPoint best;  // the nearest reachable plan where the goal is not met
  bool met = false;
  bool cancelled = false;  // `best` is then the best so far
  std::string summary;     // one or two sentences: what was reached, and on which samples
  std::vector<FrontierPoint> frontier;
  Diagnostics warnings;  // of limits that have no margin
};

// Chooses each layer's format, granularity and rounding, and for latency its activations, within the target's
// limits and around pinned layers. Uses the calibration samples only, and unless time plays a part, gives the
// same plan at any thread count. A stop throws Cancelled only before there is any plan. `onPoint` is called
// on the calling thread. Throws InputError if the goal needs a run and the model cannot be run.
Tuned tunePlan(const Workspace& workspace, const Plan& plan, const TuneGoal& goal,
               const Progress& progress = {}, const std::function<void(const FrontierPoint&)>& onPoint = {});

// int8 symmetric and asymmetric, int4, fp16 and bf16 for every layer's weights, with float
// activations, measured on the evaluation samples.
std::vector<FrontierPoint> measureUniformPlans(const Workspace& workspace, const Plan& plan,
                                               const Progress& progress = {});

// The plans that `plan` keeps, measured likewise.
std::vector<FrontierPoint> measureKeptPlans(const Workspace& workspace, const Plan& plan,
                                            const Progress& progress = {});

}  // namespace quantscope

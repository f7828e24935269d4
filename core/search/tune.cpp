#include "core/search/tune.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/search/search.h"
#include "core/search/uniform_plans.h"

namespace quantscope {
namespace {

std::string summarize(const Tuned& tuned, const TuneGoal& goal, const Samples& samples,
                      const std::string& notRun, bool heldBack) {
  const std::string wanted = goal.kind == TuneGoal::Kind::MaxSize
                                 ? "within " + formatBytes(std::llround(goal.limit))
                                 : "that keeps " + formatDecibels(goal.limit);
  std::string text = tuned.met ? "Reached" : fmt::format("No plan was found {}. The nearest has", wanted);
  if (!notRun.empty())
    return fmt::format("{} {}, by weight error alone. {}", text, formatBytes(tuned.best.bytes), notRun);
  text += fmt::format(" {} at {}, on {}", formatDecibels(tuned.best.sqnrDb), formatBytes(tuned.best.bytes),
                      counted(std::min(samples.count(), Search::kMostSamples),
                              samples.synthetic ? "synthetic input" : "sample"));
  text += heldBack && samples.count() > 1 ? ", each held back from the calibration that it judged." : ".";
  return tuned.cancelled ? text + " The search was stopped early." : text;
}

Tuned searchPlans(const Workspace& workspace, const Plan& plan, const TuneGoal& goal,
                  const Progress& progress, const Search::OnPoint& onPoint) {
  const bool forSize = goal.kind == TuneGoal::Kind::MaxSize;
  const Strategy& strategy = forSize ? kWithinSize : kAboveFloor;
  Search search(workspace, plan, progress, onPoint);
  if (!forSize && !search.notRun().empty())
    throw InputError("An error floor needs a run of the model. " + search.notRun());

  Tuned tuned;
  try {
    search.measureUniform();
    strategy.pursue(search, goal.limit);
    if (!search.wantsIntegers() && search.notRun().empty()) search.sketchFrontier();
  } catch (const Cancelled&) {
    if (search.tried().empty()) throw;
    tuned.cancelled = true;
  }
  const Search::Tried& best = *std::ranges::min_element(search.tried(), {}, [&](const Search::Tried& tried) {
    return strategy.rankOf(search, tried, goal.limit);
  });
  tuned.best = best.point;
  tuned.met = strategy.meets(best.point, goal.limit);
  tuned.frontier = search.frontier();
  tuned.summary =
      summarize(tuned, goal, *workspace.data().calibration, search.notRun(), best.choice.has_value());
  return tuned;
}

// Widens, step by step, the layers whose weights are still too far off.
Tuned limitWeightError(const Workspace& workspace, Plan plan, double limit, const Progress& progress) {
  const Model& model = workspace.model();
  std::vector<size_t> open = freeLayers(model, plan);
  Estimate estimate;
  for (const Format format : searchFormats(findTarget(plan.target))) {
    for (const size_t layer : open) {
      Scheme scheme = plan.schemeOf(model.layers[layer]);
      scheme.format = format;
      plan.layers[model.layers[layer].id] = scheme;
    }
    estimate = estimatePlan(workspace, plan, progress);
    std::erase_if(open, [&](size_t layer) { return std::sqrt(estimate.layers[layer].error.mse()) <= limit; });
    if (open.empty()) break;
  }
  Tuned tuned{.best = {.label = labelOf(estimate), .plan = std::move(plan)}, .met = open.empty()};
  measurePoint(tuned.best, workspace, *workspace.data().calibration, progress);
  tuned.frontier = {tuned.best};
  tuned.summary =
      fmt::format("Each layer has the lowest width with a weight RMSE of at most {}, which makes {}.",
                  formatNumber(limit), formatBytes(tuned.best.bytes));
  return tuned;
}

}  // namespace

Tuned tunePlan(const Workspace& workspace, const Plan& plan, const TuneGoal& goal, const Progress& progress,
               const Search::OnPoint& onPoint) {
  if (goal.kind != TuneGoal::Kind::MaxWeightError)
    return searchPlans(workspace, plan, goal, progress, onPoint);
  Tuned tuned = limitWeightError(workspace, plan, goal.limit, progress);
  if (onPoint) onPoint(tuned.best);
  return tuned;
}

}  // namespace quantscope

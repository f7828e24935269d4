#include "core/search/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/backend/backend.h"
#include "core/base/units.h"
#include "core/quantize/quantizer.h"
#include "core/search/uniform_plans.h"

namespace quantscope {
namespace {

constexpr int kSearchOpset = 21;
constexpr double kUnmeasured = std::numeric_limits<double>::quiet_NaN();
constexpr std::array kSketchedBits{2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0, 7.0, 8.0, 10.0};

}  // namespace

std::string labelOf(const Estimate& estimate) {
  return fmt::format("{:.1f} bits", estimate.bitsPerWeight);
}

Search::Search(const Workspace& workspace, const Plan& plan, const Progress& progress, const OnPoint& onPoint)
    : workspace_(workspace),
      samples_(*workspace.data().calibration),
      plan_(plan),
      progress_(progress),
      onPoint_(onPoint),
      notRun_(workspace.quantizer().preparer().whyNotRunnable(samples_, progress)) {}

void Search::publish(const FrontierPoint& point) {
  frontier_.push_back(point);
  if (onPoint_) onPoint_(point);
}

void Search::measureUniform() {
  for (FrontierPoint& point : uniformPlans(workspace_.model(), plan_)) {
    if (constrain(point.plan.defaults, findTarget(plan_.target)) != point.plan.defaults) continue;
    progress_.report("Measuring " + point.label);
    const Trial trial(workspace_, point.plan, progress_.silent());
    point.bytes = trial.fileBytes();
    CrossValidation::Score score{kUnmeasured, kUnmeasured,
                                 1 / static_cast<double>(point.bytes) + 1e6};  // a last resort
    if (notRun_.empty())
      score = CrossValidation::score(trial, SampleRange::spread(samples_, kMostSamples), progress_.silent());
    point.sqnrDb = score.sqnrDb;
    tried_.push_back({point, score});
    publish(point);
  }
}

void Search::openSpace(SearchSpace::Price price) {
  const bool runs = notRun_.empty();
  const Preparation preparation{
      .fold = runs, .opset = kSearchOpset, .quick = runs, .calibrate = runs && plan_.defaults.isCalibrated()};
  validation_.emplace(workspace_, plan_, preparation, progress_);
  space_.emplace(workspace_, plan_, price, *validation_, notRun_.empty(), progress_);
}

Estimate Search::estimate(const Choice& choice) {
  Estimate estimate = estimatePlan(workspace_, space_->planOf(choice), progress_);
  overheadBytes_ = estimate.fileBytes - space_->bytesOf(choice);
  return estimate;
}

void Search::measure(const Choice& choice, bool asExported) {
  if (std::ranges::any_of(tried_, [&](const Tried& other) { return other.choice == choice; })) return;
  const Estimate made = estimate(choice);
  const double predicted = totalOf(knapsack(), choice).noise;
  FrontierPoint point{.label = labelOf(made), .plan = space_->planOf(choice), .bytes = made.fileBytes};
  CrossValidation::Score score{kUnmeasured, kUnmeasured, predicted};
  if (notRun_.empty()) {
    progress_.report("Measuring a plan of " + formatBytes(point.bytes));
    score = validation_->measure(point.plan, kMostSamples, progress_.silent());
    if (const double ratio = std::log(noiseOfDecibels(score.sqnrDb) / predicted); std::isfinite(ratio))
      logNoiseRatio_ = (ratio + logNoiseRatio_.value_or(ratio)) / 2;
  }
  if (notRun_.empty() && asExported) {
    const Trial whole(workspace_, point.plan, progress_.silent());
    const SampleRange range = SampleRange::spread(samples_, kMostSamples);
    score.safeDb = std::min(score.safeDb, CrossValidation::score(whole, range, progress_.silent()).safeDb);
  }
  point.sqnrDb = score.sqnrDb;
  tried_.push_back({point, score, choice});
  publish(point);
}

void Search::sketchFrontier() {
  double weights = 0;
  for (const size_t layer : freeLayers(workspace_.model(), plan_))
    weights += static_cast<double>(workspace_.model().layers[layer].source.size());
  const Knapsack items = knapsack();
  Choice previous;
  for (const double bits : kSketchedBits) {
    const Choice choice = quietestWithin(items, weights * bits / 8);
    if (choice == std::exchange(previous, choice)) continue;
    const int64_t bytes = space_->bytesOf(choice);
    // Errors stop adding up once they are as large as the signal.
    const double noise = totalOf(items, choice).noise * std::exp(logNoiseRatio_.value_or(0));
    publish({.label = fmt::format("{:.1f} bits", 8 * static_cast<double>(bytes) / weights),
             .plan = space_->planOf(choice),
             .bytes = bytes + overheadBytes_.value_or(0),
             .sqnrDb = decibelsOfNoise(noise / (1 + noise)),
             .measured = false});
  }
}

}  // namespace quantscope

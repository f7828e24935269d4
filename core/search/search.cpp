#include "core/search/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/backend/backend.h"
#include "core/base/units.h"
#include "core/plan/edits.h"
#include "core/quantize/quantizer.h"
#include "core/search/safeguards.h"
#include "core/search/uniform_plans.h"
#include "core/study/measure.h"
#include "core/study/preview.h"
#include "core/study/user_evaluation.h"

namespace quantscope {
namespace {

using Minimize = TuneGoal::Minimize;

constexpr int kSearchOpset = 21;
constexpr int64_t kMostSamples = 256;
constexpr int64_t kMostSamplesForFlips = 1024;  // which are rare
constexpr double kCloseCall = 2;                // predictions of whole plans are seldom off by more
constexpr double kTimingNoise = 1.1;            // as far as repeated timings of one file lie apart

double predictedDb(const Knapsack& knapsack, const Choice& choice) {
  return decibelsOfNoise(totalOf(knapsack, choice).noise);
}

int64_t mostSamplesFor(const TuneGoal& goal) {
  return Criteria(goal, nullptr, nullptr).countsFlips() ? kMostSamplesForFlips : kMostSamples;
}

}  // namespace

Search::Search(const Workspace& workspace, Plan plan, const TuneGoal& goal, const Progress& progress,
               const Progress& patient, const OnPoint& onPoint)
    : workspace_(workspace),
      samples_(*workspace.data().calibration),
      plan_(std::move(plan)),
      progress_(progress),
      patient_(patient),
      onPoint_(onPoint),
      notRun_(workspace.quantizer().preparer().whyNotRunnable(samples_, patient)),
      mostSamples_(mostSamplesFor(goal)),
      criteria_(criteriaFor(goal)),
      subset_(subsetOf(mostSamples_)) {}

Criteria Search::criteriaFor(const TuneGoal& goal) const {
  const auto isOnSize = [](const Limit& limit) { return limit.metric == &kMegabytes; };
  if (std::ranges::all_of(goal.limits, isOnSize)) return {goal, nullptr, nullptr};
  if (!notRun_.empty()) throw InputError("This goal needs a run of the model. " + notRun_);
  // A broken command should fail before the search, not after it.
  if (goal.limitOn(kCommand)) evaluateFile(workspace_, goal.command, workspace_.model().path, patient_);
  const Scorer scorer = scorerOf(workspace_, plan_.judging, patient_);
  const Quality searched = scorer.measureReference(subsetOf(mostSamples_), patient_);
  const auto takesLabels = [](const Limit& limit) { return limit.metric->standIn != nullptr; };
  if (std::ranges::none_of(goal.limits, takesLabels)) return {goal, &searched, &searched};
  const Quality labelled = scorer.measureReference(Subset::of(*workspace_.data().evaluation), patient_);
  return {goal, &labelled, &searched};
}

void Search::publish(const FrontierPoint& point) {
  measured_.push_back(point);
  if (onPoint_) onPoint_(point);
}

void Search::judge(Tried& tried, const Quality& quality, const Progress& progress) const {
  const TuneGoal& goal = criteria_.goal();
  FrontierPoint& point = tried.point;
  point.figures = quality.figures;
  tried.sampleCount = quality.sampleCount;
  tried.basis = quality.sampleCount > 0 ? basisOf(&quality) : "";
  tried.noise = criteria_.aimFor(plan_.judging) == Aim::Outputs ? quality.outputNoise : quality.taskNoise;
  if (!notRun_.empty()) tried.noise = 1 / static_cast<double>(point.bytes) + (tried.choice ? 0 : 1);
  if (goal.limitOn(kLatency) || criteria_.minimize() == Minimize::Latency)
    point.figures.push_back(measureLatency(workspace_, point.plan, progress).ratio);
  if (goal.limitOn(kCommand) && tried.choice)
    point.figures.push_back(evaluatePlan(workspace_, goal.command, point.plan, progress));
  std::vector<MetricValue> all = point.figures;
  all.push_back({&kMegabytes, static_cast<double>(point.bytes) / 1e6});
  const double qualitySlack = criteria_.slackDb(all, /*ofCosts=*/false);
  tried.slackDb = std::min(qualitySlack, criteria_.slackDb(all, /*ofCosts=*/true));
  tried.safeDb = std::min(qualitySlack, criteria_.safeSlackDb(quality));
  tried.meets = tried.slackDb >= 0;
}

void Search::openSpace(SearchSpace::Price price) {
  using Price = SearchSpace::Price;
  if (space_ && space_->price() == price) return;
  for (Tried& tried : tried_) tried.current = false;
  space_.reset();

  const bool fits = notRun_.empty() && !samples_.synthetic;
  BudgetOptions options{criteria_.aimFor(plan_.judging),
                        fits ? GainRequest::Depth::Gptq : GainRequest::Depth::Thorough};
  if (price == Price::Time) options.activations = fits ? Activations::UInt8 : Activations::Dynamic;
  budget_ = errorBudgetOf(workspace_, plan_, progress_, options);

  // Where only bytes are allotted, the activations are the defaults'.
  Plan start = plan_;
  if (price == Price::Bytes && wantsIntegers()) {
    start = withSafeguards(workspace_, plan_, progress_);
  } else {
    std::erase_if(start.safeguards, [&](const auto& entry) { return !plan_.pinned.contains(entry.first); });
  }
  // A layer that followed the defaults could get a safeguard when the plan is used again.
  for (const Layer& layer : workspace_.model().layers) {
    if (layer.quantizable && plan_.pinned.contains(layer.id) && !start.safeguardOf(layer))
      start.layers.emplace(layer.id, start.schemeOf(layer));
  }
  if (!offersGptq_) {
    start = withEachScheme(std::move(start), [](Scheme& scheme) {
      if (scheme.rounding == Rounding::Automatic) scheme.rounding = Rounding::Nearest;
    });
  }
  space_.emplace(workspace_, *budget_, start, price, fits && offersGptq_, progress_);
  // Beside narrow weights, the error of an activation may no longer be worth the time that a fallback takes.
  if (const Limit* size = criteria_.goal().limitOn(kMegabytes);
      size && price == Price::Bytes && wantsIntegers()) {
    const double noise =
        totalOf(space_->knapsack(), quietestWithin(space_->knapsack(), size->value * 1e6)).noise;
    space_.emplace(workspace_, *budget_, withFallbacksBeside(noise, workspace_, std::move(start), progress_),
                   price, fits && offersGptq_, progress_);
  }
  if (!criteria_.limitsError()) return;
  validation_.emplace(workspace_, plan_, Preparation{{Pass::Fold}, kSearchOpset},
                      plan_.defaults.isCalibrated() || price == Price::Time, progress_);
}

Estimate Search::estimate(const Choice& choice) {
  const Plan plan = space_->planOf(choice);
  const Plan nearest = withEachScheme(plan, [](Scheme& scheme) { scheme.rounding = Rounding::Nearest; });
  const Preparation needed = preparationFor(plan, workspace_.model());
  QuantizeOptions options;
  if (needed.has(Pass::Fold)) options.preparation.passes.insert(Pass::Fold);
  Estimate estimate = estimateOf(*workspace_.quantizer().apply(nearest, progress_, options), nearest);
  estimate.fileBytes += excessBytes_;
  overheadBytes_ = static_cast<double>(estimate.fileBytes) - budget_->bytesOf(budget_->settingsOf(plan));
  return estimate;
}

const Search::Tried& Search::measure(const Choice& choice) {
  const auto known = std::ranges::find_if(
      tried_, [&](const Tried& other) { return other.current && other.choice == choice; });
  if (known != tried_.end()) return *known;

  const Estimate made = estimate(choice);
  Tried tried{{.label = labelOf(made.bitsPerWeight), .plan = space_->planOf(choice), .bytes = made.fileBytes},
              choice,
              true};
  const Plan& plan = tried.point.plan;
  tried.predicted = budget_->lossOf(plan);
  const Progress silent = progress_.silent();

  // A size is met before any run, so a search that is stopped has this plan.
  const bool isSettled = criteria_.goal().limits.size() == 1 && criteria_.goal().limitOn(kMegabytes);
  if (isSettled) {
    Tried& unmeasured = tried_.emplace_back(tried);
    judge(unmeasured, {}, silent);
    unmeasured.point = predicted(std::move(unmeasured.point));
  }
  if (onPoint_ && measured_.empty()) std::ranges::for_each(predictedPoints(), onPoint_);

  progress_.report("Measuring a plan of " + formatBytes(made.fileBytes));
  if (validation_) {
    judge(tried, validation_->measure(plan, mostSamples_, silent), silent);
    if (tried.sampleCount > 1) tried.basis += ", cross-validated";
  } else if (notRun_.empty()) {
    subset_ = testSamples(workspace_, plan, {mostSamples_}, progress_, &samples_);
    judge(tried, measurePlan(workspace_, plan, subset_, silent), silent);
  } else {
    judge(tried, {}, silent);
  }
  // All samples calibrate the plan that gets written, and that must hold too. A fitted one would flatter.
  if (tried.meets && std::isfinite(tried.safeDb) && !asksForGptq(plan) &&
      !criteria_.goal().limitOn(kCommand)) {
    const Quality written = measurePlan(workspace_, plan, subsetOf(mostSamples_), silent);
    tried.safeDb = std::min(tried.safeDb, criteria_.safeSlackDb(written));
    if (criteria_.slackDb(written.figures, /*ofCosts=*/false) < 0) judge(tried, written, silent);
  }
  if (isSettled) tried_.pop_back();
  publish(tried.point);
  return tried_.emplace_back(std::move(tried));
}

std::vector<FrontierPoint> Search::rivals() const {
  std::vector<FrontierPoint> points = uniformPlans(workspace_.model(), plan_);
  std::erase_if(points, [&](const FrontierPoint& point) {
    return constrain(point.plan.defaults, findTarget(plan_.target)) != point.plan.defaults;
  });
  if (!points.empty() && std::ranges::none_of(points, [&](const FrontierPoint& point) {
        return point.plan.defaults == plan_.defaults;
      })) {
    FrontierPoint own = points.front();
    own.label = describe(own.plan.defaults = plan_.defaults);
    points.push_back(std::move(own));
  }
  return points;
}

void Search::measureUniform(FrontierPoint point, const Progress& progress) {
  progress.report("Measuring " + point.label);
  const Progress silent = progress.silent();
  point.plan = withSafeguards(workspace_, std::move(point.plan), silent);
  point.bytes = estimatePlan(workspace_, point.plan, silent).fileBytes;
  Tried tried{.point = std::move(point)};
  const Plan& plan = tried.point.plan;
  if (budget_) tried.predicted = budget_->lossOf(plan);
  const Subset subset =
      asksForGptq(plan) ? testSamples(workspace_, plan, {mostSamples_}, silent, &samples_) : subset_;
  judge(tried, notRun_.empty() ? measurePlan(workspace_, plan, subset, silent) : Quality(), silent);
  publish(tried_.emplace_back(std::move(tried)).point);
}

void Search::measureRivals() {
  const Limit* size = criteria_.goal().limitOn(kMegabytes);
  for (FrontierPoint& point : rivals()) {
    const Tried& own = best();
    auto room = static_cast<double>(own.point.bytes);
    if (size && criteria_.minimize() == Minimize::Error) room = std::max(room, size->value * 1e6);
    // The budget's bytes are rough, by the nodes of a few layers.
    const bool fits = static_cast<double>(predicted(point).bytes) <= 1.01 * room + 2000;
    const bool competes = budget_->lossOf(point.plan) <= kCloseCall * own.predicted;
    if (own.meets ? fits && competes : fits || !size) measureUniform(std::move(point), progress_);
  }
}

void Search::measureLastResort() {
  const std::vector<FrontierPoint> points = rivals();
  measureUniform(points.empty()
                     ? FrontierPoint{FrontierPoint::Origin::Uniform, describe(plan_.defaults), plan_}
                     : points.front(),
                 patient_);
}

double Search::gapDb(double nearDb) const {
  constexpr double kAlikeDb = 3;
  double gaps = 0;
  double weights = 0;
  for (const Tried& tried : tried_) {
    if (!tried.current) continue;
    const double predicted = predictedDb(knapsack(), *tried.choice);
    if (!std::isfinite(tried.safeDb - predicted)) continue;
    const double weight = 1 / (1 + std::pow((predicted - nearDb) / kAlikeDb, 2));
    gaps += weight * (tried.safeDb - predicted);
    weights += weight;
  }
  if (weights > 0) return gaps / weights;

  // Before any measurement, only a limit on the budget's own metric can be placed.
  constexpr double kUsualGapDb = -30;
  const double slack =
      criteria_.slackDb(std::array{budget_->valueOf(noiseOfDecibels(nearDb))}, /*ofCosts=*/false);
  return std::isfinite(slack) ? slack - nearDb : kUsualGapDb;
}

// A few flipped decisions sway a figure by decibels, and of several plans, the cheapest that passes is
// likely a lucky one. So the plans around it must bear it out.
bool Search::isSafe(const Tried& tried) const {
  if (tried.safeDb < 0 || std::isinf(tried.safeDb) || !tried.current || criteria_.goal().limitOn(kCommand))
    return tried.safeDb >= 0;
  const double predicted = predictedDb(knapsack(), *tried.choice);
  return predicted + gapDb(predicted) >= 0;
}

// Plans that meet the goal come by what it leaves open, and then the others by their miss.
const Search::Tried& Search::best() const {
  const auto rankOf = [&](const Tried& tried) -> std::tuple<int, double, int64_t> {
    const int64_t bytes = tried.point.bytes;
    if (!tried.meets) return {3, -tried.slackDb, bytes};
    const Minimize minimize = criteria_.minimize();
    const bool givesUpIntegers = wantsIntegers() &&
                                 tried.point.plan.defaults.activations == Activations::Float &&
                                 minimize != Minimize::Latency;
    if (!givesUpIntegers && !isSafe(tried)) return {1, -tried.safeDb, bytes};
    auto price = static_cast<double>(bytes);
    if (minimize == Minimize::Error) price = tried.noise;
    if (minimize == Minimize::Latency) price = findValue(tried.point.figures, kLatency)->value;
    if (minimize == Minimize::FloatWork && tried.current && wantsIntegers())
      price = totalOf(knapsack(), *tried.choice).price;
    return {givesUpIntegers ? 2 : 0, price, bytes};
  };
  const Tried& first = *std::ranges::min_element(tried_, {}, rankOf);
  if (criteria_.minimize() != Minimize::Latency || std::get<0>(rankOf(first)) > 0) return first;
  // Of the plans that a timing cannot tell from the fastest, the one with the least error.
  return *std::ranges::min_element(tried_, {}, [&](const Tried& tried) {
    const auto [tier, latency, bytes] = rankOf(tried);
    return std::pair(tier > 0 || latency > kTimingNoise * std::get<1>(rankOf(first)), tried.noise);
  });
}

bool Search::confirmSize() {
  Tried& tried = tried_[&best() - tried_.data()];
  const int64_t sized =
      std::exchange(tried.point.bytes, estimatePlan(workspace_, tried.point.plan, patient_).fileBytes);
  const Limit* limit = criteria_.goal().limitOn(kMegabytes);
  if (!tried.meets || !limit || static_cast<double>(tried.point.bytes) <= limit->value * 1e6 + 1e-3)
    return true;
  excessBytes_ += tried.point.bytes - sized;
  std::erase_if(tried_, [](const Tried& other) { return other.choice.has_value(); });
  return false;
}

// The export rounds to nearest where its own check speaks against GPTQ. If the limits held only with it, the
// search starts again without.
bool Search::confirmRounding() {
  Tried tried = best();
  const Plan& plan = tried.point.plan;
  // The user's evaluation has seen the export itself.
  if (!tried.meets || !validation_ || criteria_.goal().limitOn(kCommand) || !offersGptq_ ||
      !asksForGptq(plan) || workspace_.quantizer().apply(plan, patient_)->encoding.fitsWeights())
    return true;
  const Quality written = measurePlan(workspace_, plan, subsetOf(mostSamples_), progress_.silent());
  if (criteria_.slackDb(written.figures, /*ofCosts=*/false) >= 0) return true;
  judge(tried, written, progress_.silent());
  tried_ = {std::move(tried)};
  offersGptq_ = false;
  space_.reset();
  return false;
}

bool Search::confirmBest() {
  if (!confirmSize() || !confirmRounding()) return false;
  Tried tried = best();
  if (!tried.meets || tried.sampleCount >= samples_.count() || std::isinf(tried.safeDb)) return true;
  progress_.report("Confirming on all samples");
  const Progress silent = progress_.silent();
  const Subset subset = testSamples(workspace_, tried.point.plan, {}, silent, &samples_);
  // Cross-validation can use every sample of a fitted plan, where its held-out ones would be too few.
  judge(tried,
        subset.judgesAFit && validation_ ? validation_->measure(tried.point.plan, samples_.count(), silent)
                                         : measurePlan(workspace_, tried.point.plan, subset, silent),
        silent);
  if (tried.meets) return true;
  mostSamples_ = samples_.count() + 1;
  subset_ = subsetOf(mostSamples_);
  tried_ = {std::move(tried)};
  return false;
}

}  // namespace quantscope

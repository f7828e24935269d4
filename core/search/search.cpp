#include "core/search/search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/backend/backend.h"
#include "core/base/units.h"
#include "core/quantize/quantizer.h"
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
constexpr std::array kSketchedBits{2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0, 7.0, 8.0, 10.0};

double predictedDb(const Knapsack& knapsack, const Choice& choice) {
  return decibelsOfNoise(totalOf(knapsack, choice).noise);
}

int64_t mostSamplesFor(const TuneGoal& goal) {
  return Criteria(goal, nullptr, nullptr).countsFlips() ? kMostSamplesForFlips : kMostSamples;
}

}  // namespace

std::string labelOf(const Estimate& estimate) {
  return fmt::format("{:.1f} bits", estimate.bitsPerWeight);
}

Search::Search(const Workspace& workspace, const Plan& plan, const TuneGoal& goal, const Progress& progress,
               const Progress& patient, const OnPoint& onPoint)
    : workspace_(workspace),
      samples_(*workspace.data().calibration),
      plan_(plan),
      progress_(progress),
      patient_(patient),
      onPoint_(onPoint),
      notRun_(workspace.quantizer().preparer().whyNotRunnable(samples_, patient)),
      mostSamples_(mostSamplesFor(goal)),
      criteria_(criteriaFor(goal)) {}

Criteria Search::criteriaFor(const TuneGoal& goal) const {
  const auto isOnSize = [](const Limit& limit) { return limit.metric == &kMegabytes; };
  if (std::ranges::all_of(goal.limits, isOnSize)) return {goal, nullptr, nullptr};
  if (!notRun_.empty()) throw InputError("This goal needs a run of the model. " + notRun_);
  // A broken command should fail before the search, not after it.
  if (goal.limitOn(kCommand)) evaluateFile(workspace_, goal.command, workspace_.model().path, patient_);
  const Scorer scorer = scorerOf(workspace_, plan_.judging, patient_);
  const Quality searched = scorer.measureReference(subsetOf(mostSamples_), patient_);
  if (!goal.limitOn(kAccuracy) && !goal.limitOn(kAccuracyDrop)) return {goal, &searched, &searched};
  const Quality labelled = scorer.measureReference(Subset::of(*workspace_.data().evaluation), patient_);
  return {goal, &labelled, &searched};
}

void Search::publish(const FrontierPoint& point) {
  frontier_.push_back(point);
  if (onPoint_) onPoint_(point);
}

std::string Search::basisOf(const Tried& tried) const {
  return countedSamples(tried.sampleCount, samples_.synthetic);
}

void Search::judge(Tried& tried, const Quality& quality, const Progress& progress) const {
  const TuneGoal& goal = criteria_.goal();
  FrontierPoint& point = tried.point;
  point.figures = quality.figures;
  tried.sampleCount = quality.sampleCount;
  if (notRun_.empty()) tried.noise = criteria_.noiseOf(quality);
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

void Search::measureUniform() {
  for (FrontierPoint& point : uniformPlans(workspace_.model(), plan_)) {
    if (constrain(point.plan.defaults, findTarget(plan_.target)) != point.plan.defaults) continue;
    const Progress& progress = tried_.empty() ? patient_ : progress_;
    progress.report("Measuring " + point.label);
    point.bytes = estimatePlan(workspace_, point.plan, progress.silent()).fileBytes;
    Tried tried{.point = point, .noise = 1 / static_cast<double>(point.bytes) + 1e6};  // a last resort
    // One that is too large only marks the frontier.
    const Limit* size = criteria_.goal().limitOn(kMegabytes);
    const int64_t count =
        size && static_cast<double>(point.bytes) > size->value * 1e6 ? kSpotCheck.samples : mostSamples_;
    judge(
        tried,
        notRun_.empty() ? measurePlan(workspace_, point.plan, subsetOf(count), progress.silent()) : Quality(),
        progress.silent());
    publish(tried_.emplace_back(std::move(tried)).point);
  }
}

void Search::openSpace(SearchSpace::Price price) {
  if (space_ && space_->price() == price) return;
  for (Tried& tried : tried_) tried.current = false;
  const bool runs = notRun_.empty();
  const bool calibrates = plan_.defaults.isCalibrated() || price == SearchSpace::Price::Time;
  Preparation preparation{.opset = kSearchOpset};
  if (runs) preparation.passes.insert(Pass::Fold);
  space_.reset();
  validation_.emplace(workspace_, plan_, preparation, runs && calibrates, progress_);
  const SearchSpace::Noise noiseOf = [this](const Quality& quality) { return criteria_.noiseOf(quality); };
  space_.emplace(workspace_, plan_, price, *validation_, runs ? noiseOf : nullptr, progress_);
}

// Rounding in sequence takes minutes, and a half's codes, which take as much room, are at hand.
Estimate Search::estimate(const Choice& choice) {
  const Plan plan = space_->planOf(choice);
  const Preparation needed = preparationFor(plan, workspace_.model());
  Estimate estimate =
      sizesQuickly_ && needed.has(Pass::Fold) && !needed.has(Pass::Widen)
          ? estimateOf(
                *validation_->firstHalf().quantizer().apply(plan, progress_, {.fit = Fit::Independent}), plan)
          : estimatePlan(workspace_, plan, progress_);
  overheadBytes_ = estimate.fileBytes - space_->bytesOf(choice);
  return estimate;
}

const Search::Tried& Search::measure(const Choice& choice) {
  const auto known = std::ranges::find_if(
      tried_, [&](const Tried& other) { return other.current && other.choice == choice; });
  if (known != tried_.end()) return *known;
  const Estimate made = estimate(choice);
  Tried tried{{.label = labelOf(made), .plan = space_->planOf(choice), .bytes = made.fileBytes},
              choice,
              true,
              totalOf(knapsack(), choice).noise};
  progress_.report("Measuring a plan of " + formatBytes(made.fileBytes));
  const Progress silent = progress_.silent();
  judge(tried, notRun_.empty() ? validation_->measure(tried.point.plan, mostSamples_, silent) : Quality(),
        silent);
  // All samples make the plan that gets written, and that must hold too.
  if (tried.meets && std::isfinite(tried.safeDb) && !criteria_.goal().limitOn(kCommand)) {
    const Quality written = measurePlan(workspace_, tried.point.plan, subsetOf(mostSamples_), silent);
    tried.safeDb = std::min(tried.safeDb, criteria_.safeSlackDb(written));
    if (criteria_.slackDb(written.figures, /*ofCosts=*/false) < 0) judge(tried, written, silent);
  }
  publish(tried.point);
  return tried_.emplace_back(std::move(tried));
}

double Search::gapDb(const Knapsack& knapsack, double nearDb) const {
  constexpr double kAlikeDb = 3;
  constexpr double kUsualGapDb = -30;
  const auto mean = [&](bool searched) -> std::optional<double> {
    double gaps = 0;
    double weights = 0;
    for (const Tried& tried : tried_) {
      if (tried.current != searched) continue;
      const double predicted = searched ? predictedDb(knapsack, *tried.choice) : decibelsOfNoise(tried.noise);
      if (!std::isfinite(tried.safeDb - predicted)) continue;
      const double weight = 1 / (1 + std::pow((predicted - nearDb) / kAlikeDb, 2));
      gaps += weight * (tried.safeDb - predicted);
      weights += weight;
    }
    return weights > 0 ? std::optional(gaps / weights) : std::nullopt;
  };
  return mean(true).value_or(mean(false).value_or(kUsualGapDb));
}

// A few flipped decisions sway a figure by decibels, and of several plans, the cheapest that passes is
// likely a lucky one. So the plans around it must bear it out.
bool Search::isSafe(const Tried& tried) const {
  if (tried.safeDb < 0 || std::isinf(tried.safeDb) || !tried.current || criteria_.goal().limitOn(kCommand))
    return tried.safeDb >= 0;
  const Knapsack items = knapsack();
  const double predicted = predictedDb(items, *tried.choice);
  return predicted + gapDb(items, predicted) >= 0;
}

// Plans that meet the goal come by what it leaves open, and then the others by their miss.
const Search::Tried& Search::best() const {
  const auto rankOf = [&](const Tried& tried) -> std::tuple<int, double, int64_t> {
    const int64_t bytes = tried.point.bytes;
    if (!tried.meets) return {3, -tried.slackDb, bytes};
    const Minimize minimize = criteria_.minimize();
    const bool givesUpIntegers = wantsIntegers() && !tried.choice && minimize != Minimize::Latency;
    if (!givesUpIntegers && !isSafe(tried)) return {1, -tried.safeDb, bytes};
    auto price = static_cast<double>(bytes);
    if (minimize == Minimize::Error) price = tried.noise;
    if (minimize == Minimize::Latency) price = findValue(tried.point.figures, kLatency)->value;
    if (minimize == Minimize::FloatWork && tried.current && wantsIntegers())
      price = totalOf(knapsack(), *tried.choice).price;
    return {givesUpIntegers ? 2 : 0, price, bytes};
  };
  return *std::ranges::min_element(tried_, {}, rankOf);
}

bool Search::confirmSize() {
  Tried& tried = tried_[&best() - tried_.data()];
  tried.point.bytes = estimatePlan(workspace_, tried.point.plan, patient_).fileBytes;
  const Limit* limit = criteria_.goal().limitOn(kMegabytes);
  if (!tried.meets || !limit || static_cast<double>(tried.point.bytes) <= limit->value * 1e6 + 1e-3)
    return true;
  sizesQuickly_ = tried.meets = false;
  std::erase_if(tried_, [](const Tried& other) { return other.choice.has_value(); });
  return false;
}

bool Search::confirmBest() {
  if (!confirmSize()) return false;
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
  tried_ = {std::move(tried)};
  return false;
}

// From the measured plan that is most like it.
std::optional<MetricValue> Search::predict(const Metric& metric, double noise) const {
  const Knapsack items = knapsack();
  std::optional<MetricValue> guess;
  double nearest = kInfinity;
  for (const Tried& tried : tried_) {
    const MetricValue* figure = findValue(tried.point.figures, metric);
    if (!figure || !(figure->loss() > 0)) continue;
    const double ratio = noise / (tried.current ? totalOf(items, *tried.choice).noise : tried.noise);
    const double distance = std::abs(std::log(ratio)) + (tried.current ? 0 : 10);
    if (!(distance < nearest)) continue;
    nearest = distance;
    const double loss =
        figure->loss() * (metric.response == Metric::Response::Flips ? std::sqrt(ratio) : ratio);
    // Errors stop adding up once they are as large as the signal.
    guess = {&metric, metric.valueAt(loss / (1 + loss), figure->floatValue), figure->floatValue};
  }
  return guess;
}

void Search::sketchFrontier() {
  if (wantsIntegers() || !notRun_.empty() || space_->price() != SearchSpace::Price::Bytes) return;
  double weights = 0;
  for (const size_t layer : freeLayers(workspace_.model(), plan_))
    weights += static_cast<double>(workspace_.model().layers[layer].source.size());
  const Knapsack items = knapsack();
  const MetricValue headline = best().point.headline();
  Choice previous;
  for (const double bits : kSketchedBits) {
    const Choice choice = quietestWithin(items, weights * bits / 8);
    if (choice == std::exchange(previous, choice)) continue;
    const int64_t bytes = space_->bytesOf(choice);
    FrontierPoint point{.label = fmt::format("{:.1f} bits", 8 * static_cast<double>(bytes) / weights),
                        .plan = space_->planOf(choice),
                        .bytes = bytes + overheadBytes_.value_or(0),
                        .measured = false};
    const auto guess = [&](const Metric& metric) {
      return predict(metric, totalOf(items, choice).noise).value_or(MetricValue{&metric});
    };
    point.figures = {guess(*headline.metric)};
    if (headline.metric != &kSqnr) point.figures.push_back(guess(kSqnr));
    publish(point);
  }
}

}  // namespace quantscope

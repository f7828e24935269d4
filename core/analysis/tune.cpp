#include "core/analysis/tune.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/analysis/estimate.h"
#include "core/analysis/search_space.h"
#include "core/analysis/uniform_plans.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/quantize/quantizer.h"

namespace quantscope {
namespace {

using OnPoint = std::function<void(const FrontierPoint&)>;

constexpr int kRounds = 4;
constexpr int kExtraTries = 6;
constexpr int64_t kMostSamples = 256;
constexpr int kSearchOpset = 21;

constexpr std::array kSketchedBits{2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0, 7.0, 8.0, 10.0};

double noiseOf(double decibels) {
  return std::pow(10, -decibels / 10);
}

std::string labelOf(const Estimate& estimate) {
  return fmt::format("{:.1f} bits", estimate.bitsPerWeight);
}

// Estimates single layers, measures the whole plans that follow from them, and corrects the estimates.
class Search {
 public:
  Search(const Workspace& workspace, const Plan& plan, const TuneGoal& goal, const Progress& progress,
         const OnPoint& onPoint)
      : workspace_(workspace),
        samples_(*workspace.data().calibration),
        plan_(plan),
        goal_(goal),
        progress_(progress),
        onPoint_(onPoint),
        notRun_(workspace.quantizer().preparer().whyNotRunnable(samples_, progress)),
        forSize_(goal.kind == TuneGoal::Kind::MaxSize),
        forIntegers_(plan.defaults.activations != Activations::Float) {
    if (!forSize_ && !notRun_.empty())
      throw InputError("An error floor needs a run of the model. " + notRun_);
  }

  Tuned run() {
    try {
      measureUniform();
      search();
    } catch (const Cancelled&) {
      if (tried_.empty()) throw;
      result_.cancelled = true;
    }
    const Tried& best =
        *std::ranges::min_element(tried_, {}, [&](const Tried& tried) { return rankOf(tried); });
    result_.best = best.point;
    result_.met = meets(best.point);
    result_.summary = summarize(best);
    return std::move(result_);
  }

 private:
  struct Tried {
    FrontierPoint point;
    double noise;  // the steady one
    double price;
    double safeDb = 0;
    bool heldBack = false;
    double offered = 0;  // its price in the search space
  };

  bool meets(const FrontierPoint& point) const {
    return forSize_ ? static_cast<double>(point.bytes) <= goal_.limit : point.sqnrDb >= goal_.limit;
  }

  // Lower is better: plans that meet the goal by what the goal leaves open, then the others by their miss.
  std::tuple<int, double, double> rankOf(const Tried& tried) const {
    const auto bytes = static_cast<double>(tried.point.bytes);
    if (!meets(tried.point)) return {2, forSize_ ? bytes : -tried.point.sqnrDb, bytes};
    if (forSize_)
      return {forIntegers_ && tried.point.origin == FrontierPoint::Origin::Uniform, tried.noise, bytes};
    const bool safe = tried.safeDb >= goal_.limit;
    const bool givesUpIntegers = forIntegers_ && tried.point.origin == FrontierPoint::Origin::Uniform;
    return {!safe || givesUpIntegers, tried.price, bytes};
  }

  void publish(const FrontierPoint& point) {
    result_.frontier.push_back(point);
    if (onPoint_) onPoint_(point);
  }

  void measureUniform() {
    for (FrontierPoint& point : uniformPlans(workspace_.model(), plan_)) {
      if (constrain(point.plan.defaults, findTarget(plan_.target)) != point.plan.defaults) continue;
      progress_.report("Measuring " + point.label);
      const Trial trial(workspace_, point.plan, progress_.silent());
      point.bytes = trial.fileBytes();
      point.sqnrDb = std::numeric_limits<double>::quiet_NaN();
      Folds::Score score{.steadyNoise = 1 / static_cast<double>(point.bytes) + 1e6};  // a last resort
      if (notRun_.empty()) {
        score = Folds::score(trial, SampleRange::spread(samples_, kMostSamples), progress_.silent());
        point.sqnrDb = score.sqnrDb;
      }
      const double price =
          forIntegers_ ? std::numeric_limits<double>::max() : static_cast<double>(point.bytes);
      tried_.push_back({point, score.steadyNoise, price, score.safeDb});
      publish(point);
    }
  }

  void search() {
    folds_.emplace(workspace_, plan_, Preparation{.fold = notRun_.empty(), .opset = kSearchOpset}, progress_);
    const auto price = forIntegers_ && !forSize_ ? SearchSpace::Price::FloatWork : SearchSpace::Price::Bytes;
    space_.emplace(workspace_, plan_, price, *folds_, notRun_.empty(), progress_);
    for (int round = 0; round < kRounds; ++round) {
      space_->probe(choose(), progress_);
      measure(choose());
    }
    if (!forSize_) closeInOnFloor();
    if (!forIntegers_ && notRun_.empty()) sketchFrontier();
  }

  // Aims higher until the floor holds, then halves the gap between the prices at which it does and does not.
  void closeInOnFloor() {
    for (int i = 0; i < kExtraTries; ++i) {
      const Tried* enough = nullptr;
      for (const Tried& tried : tried_) {
        if (tried.heldBack && tried.safeDb >= goal_.limit && (!enough || tried.price < enough->price))
          enough = &tried;
      }
      if (!enough) {
        extraMarginDb_ = 0.5 * std::exp2(i);
        measure(choose());
        continue;
      }
      double tooLittle = 0.7 * enough->offered;
      for (const Tried& tried : tried_) {
        if (tried.heldBack && tried.offered < enough->offered) tooLittle = std::max(tooLittle, tried.offered);
      }
      if (tooLittle > 0.98 * enough->offered) return;
      const double budget = (tooLittle + enough->offered) / 2;
      measure(space_->settle([&](const Menus& menus) { return quietestWithin(menus, budget); }, progress_));
    }
  }

  Choice choose() { return forSize_ ? chooseForSize() : chooseForFloor(); }

  Choice chooseForFloor() {
    const double allowed = noiseOf(goal_.limit + scatterDb_ + extraMarginDb_) / noiseRatio();
    return space_->settle([&](const Menus& menus) { return cheapestBelow(menus, allowed); }, progress_);
  }

  // Only the rewritten graph tells what a file takes beyond its layers.
  Choice chooseForSize() {
    for (int attempt = 0;; ++attempt) {
      const double budget =
          goal_.limit - static_cast<double>(overheadBytes_.value_or(0) + 64 * attempt * attempt);
      Choice choice =
          space_->settle([&](const Menus& menus) { return quietestWithin(menus, budget); }, progress_);
      const bool guessed = !overheadBytes_;
      const int64_t bytes = estimatePlan(workspace_, space_->planOf(choice), progress_).fileBytes;
      overheadBytes_ = bytes - space_->bytesOf(choice);
      const bool smallest = static_cast<double>(space_->bytesOf(choice)) > budget;
      if (smallest || (!guessed && static_cast<double>(bytes) <= goal_.limit)) return choice;
    }
  }

  // Measured noise of whole plans over the sum of their layers' estimates; later plans count more.
  double noiseRatio() const { return std::exp(logNoiseRatio_.value_or(0)); }

  void measure(const Choice& choice) {
    FrontierPoint point{.plan = space_->planOf(choice), .sqnrDb = std::numeric_limits<double>::quiet_NaN()};
    const Offer total = totalOf(space_->menus(), choice);
    const Estimate estimate = estimatePlan(workspace_, point.plan, progress_);
    point.label = labelOf(estimate);
    point.bytes = estimate.fileBytes;
    overheadBytes_ = point.bytes - space_->bytesOf(choice);
    Tried tried{point, total.noise, forIntegers_ ? total.price : static_cast<double>(point.bytes)};
    if (notRun_.empty()) {
      progress_.report("Measuring a plan of " + formatBytes(point.bytes));
      const Folds::Score score = folds_->measure(point.plan, kMostSamples, progress_.silent());
      tried.point.sqnrDb = score.sqnrDb;
      tried.noise = score.steadyNoise;
      tried.heldBack = true;
      tried.offered = total.price;
      tried.safeDb = score.safeDb;
      if (std::isfinite(score.sqnrDb)) scatterDb_ = score.sqnrDb - score.safeDb;
      if (const double ratio = std::log(noiseOf(score.sqnrDb) / total.noise); std::isfinite(ratio)) {
        logNoiseRatio_ = (ratio + logNoiseRatio_.value_or(ratio)) / 2;
      }
    }
    if (std::ranges::any_of(tried_, [&](const Tried& other) { return other.point.plan == point.plan; }))
      return;
    tried_.push_back(tried);
    publish(tried.point);
  }

  void sketchFrontier() {
    double weights = 0;
    for (const size_t layer : freeLayers(workspace_.model(), plan_))
      weights += static_cast<double>(workspace_.model().layers[layer].source.size());
    const Menus menus = space_->menus();
    Choice previous;
    for (const double bits : kSketchedBits) {
      const Choice choice = quietestWithin(menus, weights * bits / 8);
      if (choice == std::exchange(previous, choice)) continue;
      const int64_t bytes = space_->bytesOf(choice);
      // Errors stop adding up once they are as large as the signal.
      const double noise = totalOf(menus, choice).noise * noiseRatio();
      publish({.label = fmt::format("{:.1f} bits", 8 * static_cast<double>(bytes) / weights),
               .plan = space_->planOf(choice),
               .bytes = bytes + overheadBytes_.value_or(0),
               .sqnrDb = -10 * std::log10(noise / (1 + noise)),
               .measured = false});
    }
  }

  std::string summarize(const Tried& best) const {
    std::string text = result_.met ? "Reached"
                                   : fmt::format("No plan was found {}. The nearest has",
                                                 forSize_ ? "within " + formatBytes(std::llround(goal_.limit))
                                                          : "that keeps " + formatDecibels(goal_.limit));
    if (!notRun_.empty())
      return fmt::format("{} {}, by weight error alone. {}", text, formatBytes(best.point.bytes), notRun_);
    text += fmt::format(
        " {} at {}, on {}", formatDecibels(best.point.sqnrDb), formatBytes(best.point.bytes),
        counted(std::min(samples_.count(), kMostSamples), samples_.synthetic ? "synthetic input" : "sample"));
    text +=
        best.heldBack && samples_.count() > 1 ? ", each held back from the calibration that it judged." : ".";
    return result_.cancelled ? text + " The search was stopped early." : text;
  }

  const Workspace& workspace_;
  const Samples& samples_;
  const Plan& plan_;
  const TuneGoal& goal_;
  const Progress& progress_;
  const OnPoint& onPoint_;
  std::string notRun_;
  bool forSize_;
  bool forIntegers_;

  std::optional<Folds> folds_;
  std::optional<SearchSpace> space_;
  std::optional<int64_t> overheadBytes_;
  std::optional<double> logNoiseRatio_;
  double scatterDb_ = 1;  // what the latest plan must keep in hand for new data
  double extraMarginDb_ = 0;
  std::vector<Tried> tried_;
  Tuned result_;
};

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
               const OnPoint& onPoint) {
  if (goal.kind != TuneGoal::Kind::MaxWeightError)
    return Search(workspace, plan, goal, progress, onPoint).run();
  Tuned tuned = limitWeightError(workspace, plan, goal.limit, progress);
  if (onPoint) onPoint(tuned.best);
  return tuned;
}

}  // namespace quantscope

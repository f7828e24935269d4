#include "core/search/safeguards.h"

#include <queue>

#include "core/plan/edits.h"
#include "core/search/search_space.h"

namespace quantscope {
namespace {

constexpr double kMoreBytes = 0.03;
constexpr double kMoreTime = 0.1;
constexpr double kHarmlessLoss = 0.1 * kPlainLoss;
constexpr double kLeastShare = 0.02;  // of the error, for a layer to be one of the few

// Time, in integer multiplications. Both are fitted to ONNX Runtime's CPU kernels; see docs/error-budget.md.
constexpr double kFloatMultiplication = 2.5;
constexpr double kActivationValue = 160;

// Takes steps toward more precision, the one with the best return first.
class Widener {
 public:
  struct Step {
    std::vector<size_t> layers;
    std::optional<Format> format;  // else their activations fall back
    double gain = 0;
    double bytes = 0;  // both in allowances
    double time = 0;

    double merit() const { return gain / std::max(bytes + time, 1e-6); }
    bool operator<(const Step& other) const {
      return std::pair(merit(), other.layers) < std::pair(other.merit(), layers);
    }
  };
  using Permission = std::function<bool(const Layer&)>;

  Widener(const ErrorBudget& budget, const Plan& plan, const Permission& mayWiden,
          const Permission& mayFallBack)
      : budget_(budget),
        plan_(plan),
        target_(findTarget(plan.target)),
        settings_(budget.settingsOf(plan)),
        first_(budget.lossOf(settings_)),
        loss_(first_),
        byteAllowance_(kMoreBytes * budget.bytesOf(settings_)) {
    double time = kFloatMultiplication * budget.otherMultiplications();
    const auto fallsBack = [&](size_t i) {
      return settings_[i].scheme.activations == Activations::Float ||
             (mayFallBack(budget.model().layers[i]) && !backendOf(target_).takesWholeGraphs());
    };
    const std::vector<Format> formats = searchFormats(target_);
    for (size_t i = 0; i < settings_.size(); ++i) {
      time += timeOf(i) + kActivationValue * budget.gains().layers[i].activations;
      for (const Format format : formats) {
        if (isWider(i, format) && mayWiden(budget.model().layers[i]) &&
            (infoOf(format).bits <= 8 || fallsBack(i)))
          steps_.push_back({{i}, format});
      }
    }
    timeAllowance_ = kMoreTime * std::max(time, 1.0);
    for (const ActivationSite& site : budget.sites()) {
      if (std::ranges::all_of(site.layers, fallsBack)) steps_.push_back({site.layers});
    }
  }

  double share() const { return first_ > 0 ? 1 - loss_ / first_ : 0; }
  double loss() const { return loss_; }
  const Step& spent() const { return spent_; }
  double spentBytes() const { return spent_.bytes * byteAllowance_; }
  const std::map<size_t, Safeguard>& changes() const { return changes_; }

  // A step that is refused is offered again once others have been taken.
  void takeWhile(const std::function<bool(const Step&)>& accepts) {
    for (bool took = true; std::exchange(took, false);) {
      std::priority_queue<Step> open;
      for (Step& step : std::exchange(steps_, {})) open.push(appraised(std::move(step)));
      while (!open.empty()) {
        Step step = appraised(open.top());
        open.pop();
        if (step.gain <= 0) continue;
        if (!open.empty() && step.merit() < open.top().merit()) {
          open.push(std::move(step));
        } else if (accepts(step)) {
          take(step);
          took = true;
        } else {
          steps_.push_back(std::move(step));
        }
      }
    }
  }

 private:
  // A layer stays on the packed kernels that its target is for.
  bool isWider(size_t layer, Format format) const {
    const Scheme& own = settings_[layer].scheme;
    Scheme wider = own;
    wider.format = format;
    const auto packs = [&](const Scheme& scheme) {
      return target_.runtimeOperators && backendOf(target_).packs(scheme, budget_.prepared().layers[layer]);
    };
    const bool leavesKernel = infoOf(format).bits < 8 && packs(own) && !packs(wider);
    return infoOf(format).bits > infoOf(own.format).bits && !leavesKernel &&
           constrain(wider, target_).format == format;
  }

  double timeOf(size_t layer) const {
    return budget_.multiplicationsOf(layer) *
           (settings_[layer].scheme.activations == Activations::Float ? kFloatMultiplication : 1);
  }

  // Blocks are the quicker, and serve unless much of the harm stays.
  Fallback fallbackOf(size_t layer) const {
    ErrorBudget::Setting blocks{settings_[layer].scheme, true};
    blocks.scheme.activations = Activations::Float;
    const bool packs = target_.runtimeOperators && !plan_.plainDequantize &&
                       backendOf(target_).packs(blocks.scheme, budget_.prepared().layers[layer]);
    return packs &&
                   budget_.activationLoss(layer, blocks) < budget_.activationLoss(layer, settings_[layer]) / 4
               ? Fallback::ToBlocks
               : Fallback::ToFloat;
  }

  Safeguard changeFor(size_t layer, std::optional<Format> format) const {
    const ErrorBudget::Setting& own = settings_[layer];
    Safeguard change = changes_.contains(layer) ? changes_.at(layer) : Safeguard();
    const bool rounds = own.scheme.activations != Activations::Float;
    if (format && infoOf(*format).bits > infoOf(own.scheme.format).bits) change.format = format;
    if (format && infoOf(*format).bits > 8 && (rounds || own.inBlocks))
      change.activations = Fallback::ToFloat;
    if (!format && rounds) change.activations = fallbackOf(layer);
    return change;
  }

  void set(size_t layer, const Safeguard& change) {
    ErrorBudget::Setting& own = settings_[layer];
    own = {budget_.fitted(layer, change.appliedTo(own.scheme)),
           change.activations ? change.activations == Fallback::ToBlocks : own.inBlocks};
  }

  Step appraised(Step step) {
    step.gain = budget_.lossAround(step.layers, settings_);
    step.bytes = step.time = 0;
    std::vector<ErrorBudget::Setting> before;
    for (const size_t layer : step.layers) {
      const double time = timeOf(layer);
      before.push_back(settings_[layer]);
      set(layer, changeFor(layer, step.format));
      step.bytes +=
          (budget_.bytesOf(layer, settings_[layer].scheme) - budget_.bytesOf(layer, before.back().scheme)) /
          byteAllowance_;
      step.time += (timeOf(layer) - time) / timeAllowance_;
    }
    step.gain -= budget_.lossAround(step.layers, settings_);
    for (size_t i = 0; i < before.size(); ++i) settings_[step.layers[i]] = before[i];
    return step;
  }

  void take(const Step& step) {
    for (const size_t layer : step.layers) {
      if (const Safeguard change = changeFor(layer, step.format); change != Safeguard())
        set(layer, changes_[layer] = change);
    }
    loss_ -= step.gain;
    spent_.bytes += step.bytes;
    spent_.time += step.time;
  }

  const ErrorBudget& budget_;
  const Plan& plan_;
  const Target& target_;
  ErrorBudget::Settings settings_;
  double first_;
  double loss_;
  double byteAllowance_;
  double timeAllowance_ = 1;
  std::vector<Step> steps_;
  std::map<size_t, Safeguard> changes_;
  Step spent_;
};

}  // namespace

Plan withSafeguards(const Workspace& workspace, Plan plan, const Progress& progress) {
  const Scheme& usual = findTarget(plan.target).defaults;
  const Activations activations = plan.defaults.activations;
  // Dynamic activations name no grid, so they always may.
  const bool fallsBack = activations == Activations::Dynamic ||
                         (plan.fallsBack && activations == usual.activations && usual.isCalibrated());
  // Integer kernels take nothing wider than 8 bits.
  const bool isOnKernels = plan.defaults.isCalibrated() && !fallsBack && infoOf(usual.format).bits >= 8;
  const bool widens = plan.widens && plan.defaults.format == usual.format && !isOnKernels;
  const auto follows = [&](const Layer& layer) {
    return layer.quantizable && layer.source.size() >= plan.minElements && !plan.layers.contains(layer.id);
  };
  // Those of another model are of no use.
  if (!plan.safeguards.empty() &&
      withoutMissingEntries(plan, workspace.model()).safeguards != plan.safeguards)
    plan.safeguards.clear();
  if (!plan.safeguards.empty() || !(widens || fallsBack) || workspace.data().calibration->synthetic ||
      std::ranges::none_of(workspace.model().layers, follows))
    return plan;

  const Plan defaults = onlyDefaults(plan);
  const auto budget = errorBudgetOf(workspace, defaults, progress);
  Widener widener(
      *budget, defaults, [&](const Layer&) { return widens; }, [&](const Layer&) { return fallsBack; });
  widener.takeWhile([&](const Widener::Step& step) {
    const double loss = widener.loss();
    // Where the loss is plain, each further tenth of the time must halve it.
    const bool paysForItsTime = loss > kPlainLoss && loss >= std::exp2(step.time) * (loss - step.gain);
    return loss > kHarmlessLoss && step.gain >= kLeastShare * loss &&
           widener.spent().bytes + step.bytes <= 1 &&
           (step.time <= 0 || widener.spent().time + step.time <= 1 || paysForItsTime);
  });
  if (widener.share() < 0.5) return plan;
  for (const auto& [layer, change] : widener.changes())
    plan.safeguards[workspace.model().layers[layer].id] = change;
  return plan;
}

Remedy findRemedy(const ErrorBudget& budget, const Plan& plan) {
  const auto isFree = [&](const Layer& layer) { return !plan.pinned.contains(layer.id); };
  Widener widener(budget, plan, isFree, isFree);
  // Layers that add next to nothing are cheap to widen, and not to blame.
  const double least =
      widener.loss() /
      static_cast<double>(4 * std::ranges::count(budget.model().layers, true, &Layer::quantizable));
  widener.takeWhile(
      [&](const Widener::Step& step) { return widener.share() < 2.0 / 3 && step.gain >= least; });

  Remedy remedy{{}, widener.changes(), widener.share(), widener.spentBytes()};
  const ErrorBudget::Settings settings = budget.settingsOf(plan);
  for (const auto& [layer, change] : remedy.changes) remedy.layers.push_back(layer);
  std::ranges::stable_sort(remedy.layers, std::greater(),
                           [&](size_t layer) { return budget.lossAround({&layer, 1}, settings); });
  return remedy;
}

}  // namespace quantscope

#include "core/search/safeguards.h"

#include <queue>

#include "core/plan/edits.h"
#include "core/search/search_space.h"
#include "core/search/speed_fallback.h"

namespace quantscope {
namespace {

constexpr double kMoreBytes = 0.03;
constexpr double kMoreTime = 0.1;
constexpr double kLeastShare = 0.02;  // of the error, for a layer to be one of the few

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
        byteAllowance_(kMoreBytes * budget.bytesOf(settings_)),
        timeAllowance_(kMoreTime * std::max(budget.time().timeOf(settings_), 1.0)) {
    const auto fallsBack = [&](size_t i) {
      return settings_[i].scheme.activations == Activations::Float ||
             (mayFallBack(budget.model().layers[i]) && !backendOf(target_).takesWholeGraphs());
    };
    const std::vector<Format> formats = searchFormats(target_);
    for (size_t i = 0; i < settings_.size(); ++i) {
      for (const Format format : formats) {
        if (isWider(i, format) && mayWiden(budget.model().layers[i]) &&
            (infoOf(format).bits <= 8 || fallsBack(i)))
          steps_.push_back({{i}, format});
      }
    }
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
  bool isWider(size_t layer, Format format) const {
    Scheme wider = settings_[layer].scheme;
    wider.format = format;
    return infoOf(format).bits > infoOf(settings_[layer].scheme.format).bits &&
           constrain(wider, target_).format == format;
  }

  // Blocks take the less memory, and serve unless much of the harm stays.
  Fallback fallbackOf(size_t layer) const {
    const Safeguard change{.activations = Fallback::ToBlocks};
    const Setting blocks =
        budget_.settingOf(layer, change.appliedTo(settings_[layer].scheme), change.activations);
    return blocks.roundsInputInBlocks() &&
                   budget_.activationLoss(layer, blocks) < budget_.activationLoss(layer, settings_[layer]) / 4
               ? Fallback::ToBlocks
               : Fallback::ToFloat;
  }

  Safeguard changeFor(size_t layer, std::optional<Format> format) const {
    const Setting& own = settings_[layer];
    Safeguard change = changes_.contains(layer) ? changes_.at(layer) : Safeguard();
    const bool rounds = own.scheme.activations != Activations::Float;
    if (format && infoOf(*format).bits > infoOf(own.scheme.format).bits) change.format = format;
    if (format && infoOf(*format).bits > 8 && rounds) change.activations = Fallback::ToFloat;
    if (!format && rounds) change.activations = fallbackOf(layer);
    return change;
  }

  void set(size_t layer, const Safeguard& change) {
    const Safeguard* given = plan_.safeguardOf(budget_.model().layers[layer]);
    const std::optional<Fallback> fallback =
        change.activations || !given ? change.activations : given->activations;
    settings_[layer] = budget_.settingOf(layer, change.appliedTo(settings_[layer].scheme), fallback);
  }

  Step appraised(Step step) {
    step.gain = budget_.lossAround(step.layers, settings_);
    const double time = budget_.time().timeAround(step.layers, settings_);
    step.bytes = 0;
    Settings before;
    for (const size_t layer : step.layers) {
      before.push_back(settings_[layer]);
      set(layer, changeFor(layer, step.format));
      step.bytes +=
          (budget_.bytesOf(layer, settings_[layer]) - budget_.bytesOf(layer, before.back())) / byteAllowance_;
    }
    step.time = (budget_.time().timeAround(step.layers, settings_) - time) / timeAllowance_;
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
  Settings settings_;
  double first_;
  double loss_;
  double byteAllowance_;
  double timeAllowance_;
  std::vector<Step> steps_;
  std::map<size_t, Safeguard> changes_;
  Step spent_;
};

void keepFloatWhereQuicker(Plan& plan, const ErrorBudget& budget) {
  for (const size_t layer : quickerInFloat(budget.time(), budget.settingsOf(plan)))
    plan.safeguards[budget.model().layers[layer].id].activations = Fallback::ForSpeed;
}

void spendOnTheWorst(Plan& plan, const ErrorBudget& budget, bool widens, bool fallsBack) {
  Widener widener(
      budget, plan, [&](const Layer&) { return widens; }, [&](const Layer&) { return fallsBack; });
  widener.takeWhile([&](const Widener::Step& step) {
    const double loss = widener.loss();
    // Where the loss is plain, each further tenth of the time must halve it.
    const bool paysForItsTime = loss > kPlainLoss && loss >= std::exp2(step.time) * (loss - step.gain);
    return loss > kHarmlessLoss && step.gain >= kLeastShare * loss &&
           widener.spent().bytes + step.bytes <= 1 &&
           (step.time <= 0 || widener.spent().time + step.time <= 1 || paysForItsTime);
  });
  if (widener.share() < 0.5) return;
  for (const auto& [layer, change] : widener.changes()) {
    Safeguard& safeguard = plan.safeguards[budget.model().layers[layer].id];
    safeguard = {change.format, change.activations ? change.activations : safeguard.activations};
  }
}

}  // namespace

Plan withSafeguards(const Workspace& workspace, Plan plan, const Progress& progress) {
  const Target& target = findTarget(plan.target);
  const Scheme& usual = target.defaults;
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

  Plan defaults = onlyDefaults(plan);
  const auto budget = errorBudgetOf(workspace, defaults, progress);
  const bool isForSpeed =
      fallsBack && target.weightForm != WeightForm::Trainable && !backendOf(target).takesWholeGraphs();
  if (isForSpeed) keepFloatWhereQuicker(defaults, *budget);
  spendOnTheWorst(defaults, *budget, widens, fallsBack);
  // A layer that has left the integers may have been what made its neighbours pay.
  if (isForSpeed) keepFloatWhereQuicker(defaults, *budget);
  plan.safeguards = std::move(defaults.safeguards);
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
  const Settings settings = budget.settingsOf(plan);
  for (const auto& [layer, change] : remedy.changes) remedy.layers.push_back(layer);
  std::ranges::stable_sort(remedy.layers, std::greater(),
                           [&](size_t layer) { return budget.lossAround({&layer, 1}, settings); });
  return remedy;
}

}  // namespace quantscope

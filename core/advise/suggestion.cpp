#include "core/advise/suggestion.h"

#include <fmt/format.h>

#include <cmath>

#include "core/advise/hazards.h"
#include "core/base/units.h"
#include "core/plan/edits.h"
#include "core/search/safeguards.h"
#include "core/search/search_space.h"

namespace quantscope {
namespace {

double bitsOf(const Scheme& scheme) {
  return infoOf(scheme.format).bits;
}

// Activations and rounding stay.
Scheme withWeightsOf(const Scheme& weights, const Scheme& current, const Scheme& defaults) {
  Scheme result = current;
  changeFormat(result, weights.format, defaults);
  const RangeMethod activationRange = result.rangeForActivations();
  result.symmetry = weights.symmetry;
  result.granularity = weights.granularity;
  result.range = weights.range;
  // Activations follow the weights' range method unless they have their own.
  if (result.isCalibrated() && result.rangeForActivations() != activationRange)
    result.activationRange = activationRange;
  return result;
}

class Suggester {
 public:
  Suggester(const Layer& layer, const LayerReview& review, const Plan& plan)
      : layer_(layer), review_(review), plan_(plan) {}

  // The review's own choice, or the next wider one that the plan can take.
  Suggestion byWeights() const {
    if (auto own = fitted(review_.suggestion)) return *own;
    for (const Suggestion& option : review_.byWidth) {
      auto wider = bitsOf(option.scheme) > bitsOf(review_.suggestion.scheme) ? fitted(option) : std::nullopt;
      if (!wider) continue;
      wider->reason = fmt::format(
          "The weights alone would take {} bits, but this plan's target and activations need more: {}.",
          bitsOf(review_.suggestion.scheme), option.reason);
      return *wider;
    }
    return keptFloat("The target takes no scheme that suits these weights.");
  }

 private:
  // None if advice would answer it with another width.
  std::optional<Suggestion> fitted(Suggestion option) const {
    Scheme scheme = withWeightsOf(option.scheme, plan_.schemeOf(layer_), plan_.defaults);
    const Scheme mended = withoutHazards(scheme, layer_, review_, plan_);
    // Weights that need more than an integer kernel offers give up the kernel.
    if (bitsOf(scheme) >= 8 && mended.hasKernelWeights() && !scheme.hasKernelWeights())
      scheme.activations = Activations::Float;
    option.scheme = withoutHazards(scheme, layer_, review_, plan_);
    return bitsOf(option.scheme) == bitsOf(scheme) ? std::optional(option) : std::nullopt;
  }

  Suggestion keptFloat(std::string reason) const {
    return {withWeightsOf({.format = Format::Float}, plan_.schemeOf(layer_), plan_.defaults),
            std::move(reason), INFINITY};
  }

  const Layer& layer_;
  const LayerReview& review_;
  const Plan& plan_;
};

}  // namespace

Suggestions allotSuggestions(const Workspace& workspace, const Plan& plan, const Progress& progress,
                             std::shared_ptr<const ErrorBudget> budget) {
  if (workspace.data().calibration->synthetic) return {};
  Plan defaults = onlyDefaults(plan);
  if (defaults.defaults.format == Format::Float) defaults.defaults = findTarget(plan.target).defaults;
  if (!budget) budget = errorBudgetOf(workspace, defaults, progress);
  if (!budget->knowsTheModel()) return {};
  const Settings usual = budget->settingsOf(defaults);
  const std::vector<size_t> layers = freeLayers(workspace.model(), defaults);

  Plan allotted = defaults;
  const bool onIntegers = defaults.defaults.activations != Activations::Float;
  if (onIntegers) {
    allotted.fallsBack = allotted.widens = true;
    allotted = withSafeguards(workspace, std::move(allotted), progress);
  }
  // Among codes that are widened at load, any width keeps the integer kernel.
  if (!onIntegers || std::ranges::any_of(usual, &Setting::widened)) {
    double bytes = 0;
    for (const size_t layer : layers) bytes += budget->bytesOf(layer, usual[layer]);
    const SearchSpace space(workspace, *budget, allotted, SearchSpace::Price::Bytes, false, progress);
    allotted = space.planOf(quietestWithin(space.knapsack(), bytes));
    // The knapsack does not know what the layers of one width share.
    if (const double excess = budget->bytesOf(budget->settingsOf(allotted)) - budget->bytesOf(usual);
        excess > 0)
      allotted = space.planOf(quietestWithin(space.knapsack(), bytes - excess));
  }

  const Settings settings = budget->settingsOf(allotted);
  const double whole = budget->lossOf(usual);
  const double rest = budget->lossOf(settings);
  Suggestions suggestions(usual.size());
  for (const size_t layer : layers) {
    if (!budget->reaches(layer) || whole <= 0) continue;
    const auto shareIn = [&](const Settings& all) {
      return formatPercent(
          (budget->weightLoss(layer, all[layer]) + budget->activationShare(layer, all[layer])) / whole);
    };
    suggestions[layer] = {
        allotted.schemeOf(workspace.model().layers[layer]),
        fmt::format(
            "At the defaults, the gradients put {} of the model's error on this layer, and with this scheme "
            "{}. All suggestions together are predicted to leave {} of that error, in about the same size.",
            shareIn(usual), shareIn(settings), formatPercent(rest / whole)),
        MetricValue::kUnknown};
  }
  return suggestions;
}

Suggestion suggestScheme(const Layer& layer, const LayerReview& review, const Plan& plan,
                         const std::optional<Suggestion>& allotted) {
  const Scheme own = plan.schemeOf(layer);
  if (!allotted || review.byWidth.empty() || !own.scaleGroup.empty())
    return Suggester(layer, review, plan).byWeights();
  Suggestion suggestion = *allotted;
  if (bitsOf(own) <= 8 && own.rounding != plan.defaults.rounding) suggestion.scheme.rounding = own.rounding;
  suggestion.scheme = withoutHazards(suggestion.scheme, layer, review, plan);
  const auto known =
      std::ranges::find(review.byWidth, withWeightsOf(suggestion.scheme, {}, {}), &Suggestion::scheme);
  if (known != review.byWidth.end()) suggestion.sqnrDb = known->sqnrDb;
  return suggestion;
}

std::string describe(const Suggestion& suggestion) {
  Scheme weights = suggestion.scheme;
  weights.activations = Activations::Float;
  return describe(weights);
}

}  // namespace quantscope

#include "core/search/ladder.h"

#include "core/plan/edits.h"
#include "core/search/search_space.h"
#include "core/study/error_budget.h"

namespace quantscope {
namespace {

constexpr double kRungGrowth = 1.008;  // about what a hand can tell apart on a slider
constexpr double kWidestBits = 16;

}  // namespace

Plan Ladder::basisOf(const Model& model, const Plan& plan) {
  Plan basis = plan;
  basis.goal = {};
  basis.kept.clear();
  const bool fits = asksForGptq(plan);
  for (const size_t index : freeLayers(model, plan)) {
    const Layer& layer = model.layers[index];
    Scheme scheme = plan.defaults;
    if (fits && scheme.rounding == Rounding::Nearest) scheme.rounding = Rounding::Automatic;
    if (const Scheme own = plan.schemeOf(layer); own.format != Format::Float)
      scheme.activations = own.activations;
    basis.layers[layer.id] = scheme;
    basis.safeguards.erase(layer.id);
  }
  return basis;
}

Ladder::Ladder(const Workspace& workspace, const Plan& basis, const Progress& progress)
    : model_(workspace.sharedModel()) {
  const auto budget = errorBudgetOf(workspace, basis, progress);
  const SearchSpace space(workspace, *budget, basis, SearchSpace::Price::Bytes, false, progress);
  const Knapsack& items = space.knapsack();
  fixed_ = costsOf(*budget, basis);

  std::vector<std::vector<Setting>> offered(items.size());
  options_.resize(items.size());
  double mostBytes = 0;
  for (size_t group = 0; group < items.size(); ++group) {
    const size_t layer = space.layerOf(group);
    groups_[layer] = group;
    mostBytes += static_cast<double>(model_->layers[layer].source.size()) * kWidestBits / 8;
    for (size_t item = 0; item < items[group].size(); ++item) {
      const Scheme& scheme = space.schemeOf(group, item);
      const Setting& setting = offered[group].emplace_back(budget->settingOf(layer, scheme));
      options_[group].push_back({scheme, costOf(*budget, layer, setting)});
    }
  }

  Settings settings = budget->settingsOf(basis);
  double latest = 0;
  walkFrontier(items, [&](const Choice& step, double price) {
    if (!rungs_.empty() && (price < latest * kRungGrowth || latest >= mostBytes)) return;
    progress.throwIfStopped();
    latest = price;
    // In a very large model, not all widths may need decoding at load.
    const Choice choice = totalOf(items, step).load > 1 ? quietestWithin(items, price) : step;
    for (const auto& [layer, group] : groups_) settings[layer] = offered[group][choice[group]];
    const Rung rung{budget->bytesOf(settings), budget->lossOf(settings), choice};
    // A rung is of no use if this one is no larger, or if both are noise as large as the signal.
    while (!rungs_.empty() &&
           (rungs_.back().bytes >= rung.bytes || (budget->knowsTheModel() && rung.loss > 1)))
      rungs_.pop_back();
    rungs_.push_back(rung);
  });
}

size_t Ladder::rungNearest(double bytes) const {
  return std::ranges::min_element(rungs_, {},
                                  [&](const Rung& rung) { return std::abs(rung.bytes - bytes); }) -
         rungs_.begin();
}

const Scheme* Ladder::schemeAt(size_t rung, size_t layer) const {
  const auto found = groups_.find(layer);
  return found == groups_.end() ? nullptr
                                : &options_[found->second][rungs_[rung].choice[found->second]].scheme;
}

LayerCosts Ladder::costsAt(size_t rung) const {
  LayerCosts costs = fixed_;
  for (const auto& [layer, group] : groups_) costs[layer] = options_[group][rungs_[rung].choice[group]].cost;
  return costs;
}

Plan Ladder::planAt(size_t rung, Plan plan) const {
  for (const auto& [layer, group] : groups_) {
    const LayerId& id = model_->layers[layer].id;
    if (plan.pinned.contains(id)) continue;
    plan.layers[id] = *schemeAt(rung, layer);
    plan.safeguards.erase(id);
  }
  return plan;
}

}  // namespace quantscope

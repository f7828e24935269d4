#include "core/study/diagnose/layer_costs.h"

#include <numeric>

#include "core/study/error_budget.h"

namespace quantscope {

LayerCost costOf(const ErrorBudget& budget, size_t layer, const Setting& setting) {
  LayerCost cost{setting.scheme.format, budget.bytesOf(layer, setting)};
  if (!budget.knowsTheModel()) return cost;
  cost.weightLoss = budget.reaches(layer) ? budget.weightLoss(layer, setting) : 0;
  cost.activationLoss = budget.activationShare(layer, setting);
  return cost;
}

LayerCosts costsOf(const ErrorBudget& budget, const Plan& plan) {
  LayerCosts costs;
  for (const Setting& setting : budget.settingsOf(plan))
    costs.push_back(costOf(budget, costs.size(), setting));
  return costs;
}

LayerCosts withExactBytes(LayerCosts costs, const Estimate& estimate) {
  costs.resize(estimate.layers.size());
  for (size_t i = 0; i < costs.size(); ++i) {
    costs[i].format = estimate.layers[i].scheme.format;
    costs[i].bytes = static_cast<double>(estimate.layers[i].bytes);
  }
  return costs;
}

LayerCost sumOf(const LayerCosts& costs, std::span<const size_t> layers) {
  LayerCost sum;
  for (const size_t layer : layers) {
    sum.bytes += costs[layer].bytes;
    sum.weightLoss += costs[layer].weightLoss;
    sum.activationLoss += costs[layer].activationLoss;
  }
  return sum;
}

LayerCost sumOf(const LayerCosts& costs) {
  std::vector<size_t> all(costs.size());
  std::iota(all.begin(), all.end(), 0);
  return sumOf(costs, all);
}

}  // namespace quantscope

#pragma once

#include "core/study/estimate.h"
#include "core/study/setting.h"

namespace quantscope {

class ErrorBudget;

// What one layer takes of the file, and adds to the model's error.
struct LayerCost {
  Format format = Format::Float;
  double bytes = 0;
  double weightLoss = 0;
  double activationLoss = 0;

  double loss() const { return weightLoss + activationLoss; }
};

using LayerCosts = std::vector<LayerCost>;  // by Model::layers

// As the error budget predicts them.
LayerCost costOf(const ErrorBudget& budget, size_t layer, const Setting& setting);
LayerCosts costsOf(const ErrorBudget& budget, const Plan& plan);

// With the formats and the exact bytes of an estimate. `costs` may be empty, and then no error is known.
LayerCosts withExactBytes(LayerCosts costs, const Estimate& estimate);

LayerCost sumOf(const LayerCosts& costs, std::span<const size_t> layers);  // its format means nothing
LayerCost sumOf(const LayerCosts& costs);

}  // namespace quantscope

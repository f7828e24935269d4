#pragma once

#include "core/study/error_budget.h"

// More precision for the layers where it removes the most error for its bytes and its time.
namespace quantscope {

// With real samples, the few weights and activations that cause most of the defaults' error get up to 3% more
// bytes and a tenth more time. The target's own activations also stay float where that is quicker. A plan
// that has safeguards keeps them, and edits to single layers play no part.
Plan withSafeguards(const Workspace& workspace, Plan plan, const Progress& progress);

// The cheapest changes to any layers but pinned ones that remove two thirds of the plan's error.
struct Remedy {
  std::vector<size_t> layers;  // the most harmful first
  std::map<size_t, Safeguard> changes;
  double share = 0;  // of the predicted error, that it removes
  double bytes = 0;
};

Remedy findRemedy(const ErrorBudget& budget, const Plan& plan);

}  // namespace quantscope

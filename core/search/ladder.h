#pragma once

#include "core/search/knapsack.h"
#include "core/study/diagnose/layer_costs.h"
#include "core/study/workspace.h"

namespace quantscope {

// Plans along the frontier of size against error, from the smallest up. From one rung to the next, the layers
// that remove the most error for their bytes get more. All is priced beforehand, so that reading a rung costs
// next to nothing.
class Ladder {
 public:
  struct Rung {
    double bytes = 0;  // as ErrorBudget::bytesOf()
    double loss = 0;
    Choice choice;
  };

  // All that a plan's ladder depends on. Sliding along that ladder leaves it the same.
  static Plan basisOf(const Model& model, const Plan& plan);

  Ladder(const Workspace& workspace, const Plan& basis, const Progress& progress);

  const std::vector<Rung>& rungs() const { return rungs_; }  // at least one
  size_t rungNearest(double bytes) const;

  const Scheme* schemeAt(size_t rung, size_t layer) const;  // null for a layer that the ladder leaves alone
  LayerCosts costsAt(size_t rung) const;
  Plan planAt(size_t rung, Plan plan) const;  // its pinned layers stay

 private:
  struct Option {
    Scheme scheme;
    LayerCost cost;
  };

  std::shared_ptr<const Model> model_;
  LayerCosts fixed_;
  std::map<size_t, size_t> groups_;           // of the choice, by layer
  std::vector<std::vector<Option>> options_;  // by group
  std::vector<Rung> rungs_;
};

}  // namespace quantscope

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/advise/review.h"
#include "core/study/estimate.h"

namespace quantscope {

// A hazard in a plan. Layers with the same hazard share one piece of advice.
struct Advice {
  std::string kind;                 // stable, for programs: "poor-block-size"
  std::vector<size_t> layers;       // empty where it concerns the whole plan
  std::string message;              // names the layers and the harm
  std::string remedy;               // what `apply` does, or what the user can do
  std::function<Plan(Plan)> apply;  // empty where no change of plan helps
};

// `reviewOf` gives a layer's review, or null if there is none yet; it is asked only where needed.
std::vector<Advice> advise(const Workspace& workspace, const Plan& plan, const Estimate& estimate,
                           const std::function<const LayerReview*(size_t layer)>& reviewOf);

}  // namespace quantscope

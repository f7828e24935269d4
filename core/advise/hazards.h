#pragma once

#include <functional>
#include <span>

#include "core/advise/review.h"
#include "core/plan/target.h"
#include "core/study/estimate.h"

namespace quantscope {

// What can be wrong with one layer's scheme.
struct Hazard {
  struct Subject {
    const Layer& layer;
    Scheme asked;
    const LayerEstimate& estimate;
    const Target& target;
    std::function<const LayerReview*()> review;  // null if there is none yet
  };

  struct Finding {
    std::string harm;
    std::string remedy;
    std::function<Scheme(Scheme)> mend;  // empty where no scheme helps
  };

  const char* kind;  // stable, for programs: "poor-block-size"
  std::optional<Finding> (*find)(const Subject&);
};

std::span<const Hazard> hazardTable();

// The scheme after every remedy that follows from it, the target and the review alone.
Scheme withoutHazards(Scheme scheme, const Layer& layer, const LayerReview& review, const Plan& plan);

}  // namespace quantscope

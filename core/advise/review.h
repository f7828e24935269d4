#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/model/model.h"
#include "core/plan/scheme.h"
#include "core/stats/statistics.h"

namespace quantscope {

struct Suggestion {
  Scheme scheme;
  std::string reason;  // in plain words
  double sqnrDb = 0;   // of the weights, or some channels of a large layer; NaN if unmeasured
};

// What is wrong with a tensor's values, the gravest first. `Infinite` may be meant, as in a mask.
enum class Defect { None, Diverged, Infinite, TinyRange, DeadChannels };

// What a stored tensor looks like, whatever the plan.
struct LayerReview {
  Statistics statistics;
  bool quantizable = false;  // by its use and by its values
  std::string reason;        // why not
  Defect defect = Defect::None;
  std::string diagnosis;            // the defect in words, with its remedy
  Suggestion suggestion;            // from the weights alone, whatever the plan; see suggestion.h
  std::vector<Suggestion> byWidth;  // the best scheme of each width that is worth having, narrowest first
};

// Whether a few values lie so far out that a min-max range wastes most of its levels on them.
bool hasManyOutliers(const Statistics& statistics);

// One diagnosis for several layers that have the same defect.
std::string diagnoseTogether(Defect defect, std::span<const std::string> names);

// Reads the tensor once. Not cached: keep the result.
LayerReview reviewLayer(const Layer& layer);

}  // namespace quantscope

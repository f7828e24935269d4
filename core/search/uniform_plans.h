#pragma once

#include "core/search/tune.h"

namespace quantscope {

// The plan with one weight scheme for all but its pinned layers, for each of the usual schemes; not yet
// measured.
std::vector<FrontierPoint> uniformPlans(const Model& model, const Plan& plan);

// Fills in the point's size and, if the model runs, its figures.
void measurePoint(FrontierPoint& point, const Workspace& workspace, const Samples& samples,
                  const Progress& progress);

}  // namespace quantscope

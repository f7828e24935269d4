#pragma once

#include "core/plan/plan.h"
#include "core/precision/hazards.h"

namespace quantscope {

// Float32 for the nodes that the hazards and the plan name, and for those between them that save more casts
// than they cost. All others get float16.
Precisions choosePrecisions(const FloatGraph& graph, const Float16Hazards& hazards, const Model& model,
                            const Plan& plan);

}  // namespace quantscope

#pragma once

#include <functional>
#include <vector>

#include "core/export/verdict.h"
#include "core/run/other_shapes.h"
#include "core/score/objective.h"

namespace quantscope {

using RunSample = std::function<std::vector<Tensor>(int64_t sample)>;  // throws Error

// Runs a file on the other shapes that the float model takes. It fails the verdict if it does not run there,
// or if an output is far worse than on any of the samples, whose quality the verdict must hold.
void verifyOtherShapes(Verdict& verdict, const Objective& objective, const OtherShapes& shapes,
                       const RunSample& runFloat, const RunSample& runFile);

}  // namespace quantscope

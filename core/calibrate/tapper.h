#pragma once

#include "core/prepare/prepared_model.h"
#include "core/run/runner.h"

namespace quantscope {

// Runs the float model, and hands the observer these values, with float16 ones as float32. The input of a
// product within an If or a Loop comes as the rows of all its passes together, and not at all for a sample
// that does not reach it.
void tapFloatModel(const Runner& runner, const PreparedModel& model, std::vector<std::string> values,
                   const Subset& subset, Observer observer, RunOptions options, const Progress& progress);

}  // namespace quantscope

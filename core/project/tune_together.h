#pragma once

#include "core/project/generation.h"
#include "core/search/tune.h"

namespace quantscope {

// Searches for plans under limits on what the models write. Changed words come in jumps and belong to no one
// layer, so the encoder and the decoders are each tuned to one limit on the KL divergence of the next token,
// and that limit is bisected by generating from the calibration samples. `rest` holds for each model besides.
// One result for each member, and none for one that is neither. The members get the plans. Throws InputError.
std::vector<std::optional<Tuned>> tuneTogether(Project& project, const Generation& generation,
                                               std::span<const Limit> limits, const TuneGoal& rest,
                                               const Progress& progress);

}  // namespace quantscope

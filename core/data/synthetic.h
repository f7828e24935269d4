#pragma once

#include "core/data/samples.h"

namespace quantscope {

// Seeded stand-ins for samples, guessed from the inputs' names so that most models run on them.
// `shapes` must fit the inputs.
std::shared_ptr<Samples> syntheticSamples(const std::vector<Port>& inputs,
                                          const std::map<std::string, Shape>& shapes);

}  // namespace quantscope

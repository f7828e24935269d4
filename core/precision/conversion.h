#pragma once

#include "core/model/graph.h"
#include "core/precision/island.h"

namespace quantscope {

// `network` is a rewrite of the graph that `precisions` and `prepared` describe. A node that the rewrite
// added follows its readers, and what is computed at load stays float32 until its last step. Inputs and
// outputs keep their types, and weights their names.
Network computeInFloat16(const Network& network, const Precisions& precisions, const GraphIndex& prepared);

// With these float32 inputs and outputs in float16, and without the casts that this makes needless.
Network withFloat16Ports(const Network& network, const std::unordered_set<std::string>& ports);

}  // namespace quantscope

#pragma once

#include <string>
#include <unordered_set>

namespace quantscope {

struct Network;

// Names of weights. A new segment starts at the first node that reads one. Quantizing keeps these
// names, so every plan's graph falls into the same segments, and an edit changes few of them.
using Cuts = std::unordered_set<std::string>;

// Picks a few dozen of `weights`, spread over the graph, at places that few tensors cross.
Cuts chooseCuts(const Network& network, const std::unordered_set<std::string>& weights);

}  // namespace quantscope

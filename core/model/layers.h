#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/model/model.h"
#include "core/model/network.h"

namespace quantscope {

// Every float initializer, in order of first use. `origins` has the identity of each, by name.
std::vector<Layer> listLayers(const Network& network,
                              const std::unordered_map<std::string, LayerId>& origins);

}  // namespace quantscope

#pragma once

#include <vector>

#include "core/model/model.h"

namespace quantscope {

// Fills in each quantizable layer's role, from the graph alone.
void assignRoles(std::vector<Layer>& layers, const Network& network);

}  // namespace quantscope

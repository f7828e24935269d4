#pragma once

#include <vector>

#include "core/model/model.h"

namespace quantscope {

// Groups the layers, which are in graph order, by their nodes' names, else by their own, else by order.
void assignScopes(std::vector<Layer>& layers);

}  // namespace quantscope

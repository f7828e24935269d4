#pragma once

#include "core/model/network.h"

namespace quantscope {

// Brings the main graph into the form that integer kernels want, keeping its function and never growing
// it. Every weight keeps its initializer's name, though its values and shape may change; these are
// computed lazily, so no weight is read here.
Network foldForQuantization(Network network);

}  // namespace quantscope

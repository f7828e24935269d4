#pragma once

#include <string>

#include "core/model/network.h"

namespace quantscope {

// The oldest release of ONNX Runtime, such as "1.22", from which on its CPU provider computes the network
// rightly. None before 1.17 is named. Empty if the network has operators of another domain, or is newer than
// all that we know.
std::string leastRuntimeFor(const Network& network);

}  // namespace quantscope

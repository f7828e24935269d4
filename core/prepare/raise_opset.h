#pragma once

#include "core/model/network.h"

namespace quantscope {

struct Raised {
  Network network;
  // False where every node is as it was and means what it meant, so that no trial run is needed.
  bool needsCheck = true;
};

// The network at a higher opset, with the IR version to match. Initializers, inputs, outputs, the
// names of existing values and metadata stay as they are. Throws Error if a node has no equivalent there.
Raised raiseOpset(const Network& network, int opset);

}  // namespace quantscope

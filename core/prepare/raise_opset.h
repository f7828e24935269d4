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

// ONNX Runtime 1.32 loads opset 28, but has no QuantizeLinear or DequantizeLinear there.
inline constexpr int kNewestOpset = 27;

// The same nodes under an older opset, which only a trial run can show to mean the same. Throws Error if a
// node does not fit its older definition.
Raised lowerOpset(Network network, int opset);

}  // namespace quantscope

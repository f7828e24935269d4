#pragma once

#include "core/model/slicer.h"

namespace quantscope {

// A constant value of the main graph, which the runtime computes whenever it is read. The slice yields it
// alone.
TensorSource computedSource(const Slicer& slicer, const Slice& slice, ElementType type, Shape shape);

// Quantization-aware training leaves float weights behind a QuantizeLinear. This stores the 8-bit codes that
// the node would give instead, which changes nothing.
void storeTrainedCodes(Network& network);

}  // namespace quantscope

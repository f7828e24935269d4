#pragma once

#include "core/model/network.h"

namespace quantscope {

// ONNX Runtime's CPU provider computes most float16 operators in float32, and drops the casts between them.
// This graph has the same inputs and outputs, and rounds and overflows on a CPU as the network does on a GPU.
// With `sumsInFloat16`, so do the sums within kernels: a product's rounding error then has the size of that
// of all its partial sums, though not the same values.
Network emulateFloat16(const Network& network, bool sumsInFloat16);

}  // namespace quantscope

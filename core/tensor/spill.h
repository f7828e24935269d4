#pragma once

#include <span>

#include "core/tensor/tensor.h"

namespace quantscope {

// What spilled values count for in the memory budget, so that it bounds the disk too.
int64_t spilledBytes(int64_t bytes);

// Moves the values to a temporary file, from which they are then read as before, unless they are few.
// Returns what they count for. Throws Error if there is no room.
int64_t spill(std::span<Tensor> tensors);

// The same, for values that may just as well stay in memory.
int64_t spillIfPossible(std::span<Tensor> tensors);

}  // namespace quantscope

#pragma once

#include <span>

#include "core/tensor/tensor.h"

namespace quantscope {

int64_t bytesOf(std::span<const Tensor> tensors);

// Moves the values to a temporary file, from which they are then read as before, unless they are few.
// Returns what they count for in the memory budget, which so bounds the disk too. Throws Error if there is no
// room.
int64_t spill(std::span<Tensor> tensors);

// The same, for values that may just as well stay in memory.
int64_t spillIfPossible(std::span<Tensor> tensors);

}  // namespace quantscope

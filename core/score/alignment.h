#pragma once

#include "core/tensor/tensor.h"

namespace quantscope {

// Two float32 tensors of one shape, in which values that belong together have the same place. What only one
// model gave stands against zeros.
struct Aligned {
  Tensor expected;
  Tensor actual;
  int64_t rowsLeftOut = 0;  // as having crossed the cut of a selection
};

// Of float32 tensors of the same rank. The rows of a `selection` are paired with their nearest, and up to a
// tenth of them, which one model chose and the other did not, are left out.
Aligned align(const Tensor& expected, const Tensor& actual, bool selection);

}  // namespace quantscope

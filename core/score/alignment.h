#pragma once

#include <array>
#include <vector>

#include "core/stats/error_metrics.h"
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

// The error apart for the slices along one axis that stay within ±1, those far under the largest, and the
// rest. All is in the last where the ranges are alike.
using PartErrors = std::array<ErrorMetrics, 3>;
PartErrors measureParts(const Aligned& values);

struct OutputParts {
  size_t axis = 0;
  std::vector<size_t> ofSlice;  // empty where the ranges are alike
};
OutputParts partsOf(const Tensor& expected);

}  // namespace quantscope

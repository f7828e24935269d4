#pragma once

#include "core/quantize/encoding.h"

namespace quantscope {

// Rows that unfold() gave, each divided by `factors` (as WeightScaling::inputs) unless that is empty.
Tensor dividedRows(const Tensor& rows, std::span<const float> factors);

// What a product's kernel makes of such rows: rounded to the pair's grid, or for dynamic activations to the
// range of `input`. Others stay as they are.
Tensor roundedRows(const Tensor& rows, const Tensor& input, const QdqPair* qdq, Activations activations);

}  // namespace quantscope

#pragma once

#include <span>

#include "core/grids/grid.h"
#include "core/stats/error_metrics.h"
#include "core/tensor/tensor.h"

namespace quantscope {

struct Quantized {
  Tensor codes;  // one-dimensional, of the format's codeType, in the order of the values
  ErrorMetrics error;
};

// Rounds to nearest exactly as ONNX Runtime's QuantizeLinear and Cast do, and measures the error in
// the same pass. The result is the same on every SIMD target and at any thread count.
Quantized quantize(std::span<const float> values, const Grid& grid);

// One-dimensional float32, exactly as the exported operators compute it.
Tensor dequantize(const Tensor& codes, const Grid& grid);

}  // namespace quantscope

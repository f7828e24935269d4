#pragma once

#include "core/quantize/emit/graph_writer.h"

namespace quantscope {

// Stores finite float32 values as uint8, uint16 or int32 codes with one scale, and returns the output of the
// DequantizeLinear that reads them. Int32 is for a bias, whose scale is `biasScale` unless that overflows.
std::string storeAsCodes(GraphWriter& writer, const std::string& name, const Tensor& values, ElementType type,
                         float biasScale);

}  // namespace quantscope

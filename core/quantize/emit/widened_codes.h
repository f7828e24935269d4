#pragma once

#include <string>

#include "core/quantize/emit/graph_writer.h"
#include "core/quantize/encoding.h"

// Narrow codes for an integer kernel. They are stored at their true width, and constant operators turn them
// into int8, which the runtime does once, before it chooses its kernels.
namespace quantscope {

// Adds (code − zero point) × multiplier as an int8 value of this shape.
std::string storeWidenedCodes(GraphWriter& writer, const std::string& name, const LayerEncoding& layer,
                              const ChannelLayout& layout, const Shape& shape);

// The grid of that value.
Grid widenedGrid(const LayerEncoding& layer, const ChannelLayout& layout);

}  // namespace quantscope

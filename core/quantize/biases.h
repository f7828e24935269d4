#pragma once

#include "core/quantize/encoding.h"

namespace quantscope {

// Gives each product the bias that its encoding calls for: divided as its result is, less the mean
// error of its weights where that is known, and as int32 for an integer kernel. Weight scales are raised
// where such a bias would overflow.
void encodeBiases(Encoding& encoding, const WeightEncoder& encoder);
void encodeBias(Encoding& encoding, size_t layer, const WeightEncoder& encoder);

}  // namespace quantscope

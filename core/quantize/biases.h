#pragma once

#include "core/calibrate/calibrator.h"
#include "core/quantize/encoding.h"

namespace quantscope {

// Rounding to nearest shifts a channel's mean output. This finds the shifts from the inputs' calibrated
// means, for the layers whose bias can take them up.
void measureMeanErrors(Encoding& encoding, const Calibration& calibration, const WeightEncoder& encoder);

// Gives each product the bias that its encoding calls for: divided as its result is, less the mean
// error of its weights where that is known, and as int32 for an integer kernel. Weight scales are raised
// where such a bias would overflow.
void encodeBiases(Encoding& encoding, const WeightEncoder& encoder);

}  // namespace quantscope

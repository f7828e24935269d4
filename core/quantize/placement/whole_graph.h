#pragma once

#include "core/calibrate/calibrator.h"
#include "core/quantize/encoding.h"

namespace quantscope {

// Placement for a compiler that takes an operator as integers only if each float input comes from a
// DequantizeLinear, constants too, and each result goes to a QuantizeLinear. A layer has its own type of
// activations, and all other operators have the defaults'.
void placeAtEveryOperator(Encoding& encoding, const Plan& plan, const Calibrator& calibrator,
                          const Progress& progress);

}  // namespace quantscope

#pragma once

#include "core/calibrate/calibrator.h"
#include "core/quantize/encoding.h"

namespace quantscope {

// Decides which activations are quantized, and on which grids, as far as the backend's pairs reach.
// Fills in `sourcePairs` and
// the nodes' `reads`. A layer whose input has no usable range is put back to float activations.
void placeQdqPairs(Encoding& encoding, const Plan& plan, const Calibrator& calibrator,
                   const Progress& progress);

}  // namespace quantscope

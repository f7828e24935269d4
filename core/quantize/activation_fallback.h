#pragma once

#include <functional>

#include "core/calibrate/calibrator.h"
#include "core/quantize/placement/fitting.h"

namespace quantscope {

// The matrix products whose 8-bit activations do so much harm that a slower kernel is worth it. `encode`
// gives the plan's encoding with these layers relaxed.
Fallbacks findFallbacks(const std::function<Encoding(const Fallbacks&)>& encode, const Preparer& preparer,
                        const Samples& samples, const Progress& progress);

}  // namespace quantscope

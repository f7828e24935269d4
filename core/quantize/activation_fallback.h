#pragma once

#include <functional>

#include "core/calibrate/calibrator.h"
#include "core/quantize/placement/fitting.h"

namespace quantscope {

// The matrix products whose 8-bit activations cause so much error that a slower kernel is worth it. `encode`
// gives the plan's encoding with some such fallbacks, and `errorOf` its error.
Fallbacks findFallbacks(const std::function<Encoding(const Fallbacks&)>& encode,
                        const std::function<double(Encoding, const Subset&)>& errorOf, const Runner& runner,
                        const Samples& samples, const Progress& progress);

}  // namespace quantscope

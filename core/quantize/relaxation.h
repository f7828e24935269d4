#pragma once

#include <functional>
#include <set>

#include "core/calibrate/calibrator.h"
#include "core/quantize/encoding.h"

namespace quantscope {

using LayerSet = std::set<size_t>;

// The matrix products whose 8-bit activations do so much harm that a slower kernel is worth it. `encode`
// gives the plan's encoding with these layers relaxed.
LayerSet findHarmedLayers(const std::function<Encoding(const LayerSet&)>& encode, const Preparer& preparer,
                          const Samples& samples, const Progress& progress);

}  // namespace quantscope

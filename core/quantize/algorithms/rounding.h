#pragma once

#include <functional>

#include "core/quantize/algorithms/algorithm.h"

namespace quantscope {

// What the ways of rounding share. Gives each layer that is rounded this way its `values`, and returns a
// request for each of them that is quantized.
std::vector<WeightRequest> requestWeights(Encoding& encoding, Rounding rounding,
                                          const WeightEncoder& encoder);

// Fills in the layers' weights, from the cache or by the rounder that `rounderFor` gives. That is asked in
// graph order; small layers are then rounded side by side.
void encodeWeights(Encoding& encoding, std::vector<WeightRequest> requests, const AlgorithmContext& context,
                   const std::function<WeightEncoder::Rounder(const WeightRequest&)>& rounderFor);

}  // namespace quantscope

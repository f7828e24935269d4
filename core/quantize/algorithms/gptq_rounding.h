#pragma once

#include "core/calibrate/regression.h"
#include "core/quantize/algorithms/algorithm.h"

namespace quantscope {

// Rounds by GPTQ toward `target`, which is `values` or lies near them. `inputs` is the Hessian of what the
// weights multiply, and `steering` the same, centred if the layer has a bias.
EncodedWeight roundToward(std::span<const float> target, std::span<const float> values,
                          const WeightRequest& request, const Hessian& inputs, const Hessian& steering,
                          const Progress& progress);

// For drafts of the layer in other formats. `inputs` is as above.
void keepForDrafts(const WeightRequest& request, const Hessian& inputs, const Calibrator& calibrator);

// Rounds pointwise layers in graph order, each on the inputs that the quantized model really gives it, and
// toward the float model's outputs. All other layers must have their weights. Where the model cannot be run
// step by step, it warns, and returns the requests that are left.
std::vector<WeightRequest> roundInSequence(Encoding& encoding, std::vector<WeightRequest> requests,
                                           const AlgorithmContext& context);

}  // namespace quantscope

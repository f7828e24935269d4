#pragma once

#include "core/calibrate/gains.h"
#include "core/prepare/prepared_model.h"

// One sample's gradient of a layer's weights, squared and summed to WeightGains. Where it follows from the
// layer's input and its result's gradient, it is never held whole.
namespace quantscope {

// `inputs` is [groups, rows, width] as unfold() gives it, and `gradients` [1, rows, channels].
WeightGains gainsOfProduct(const Tensor& inputs, const Tensor& gradients);
WeightGains gainsOfTransposedConvolution(const Tensor& input, const Tensor& gradient,
                                         const PreparedLayer& layer, const Product& product);
// Of a table whose channels are its rows.
WeightGains gainsOfLookup(const Tensor& indices, const Tensor& gradient, const ChannelLayout& layout);
WeightGains gainsOfWeights(const Tensor& gradient, const ChannelLayout& layout);

// What GPTQ leaves of each input's share of the gain. Each entry of `inputs` is [groups, rows, width], and
// has the gains of its rows beside it. With a bias, the mean error is taken up.
std::vector<double> gptqPivots(std::span<const std::pair<Tensor, std::vector<float>>> inputs, bool hasBias);

}  // namespace quantscope

#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/model/graph.h"
#include "core/tensor/layout.h"

namespace quantscope {

// A node that takes a stored tensor as its weight, directly or through constant layout operators.
struct WeightUse {
  const onnx::NodeProto* node;
  int input;
};

struct Weight {
  std::vector<WeightUse> uses;  // in graph order, never empty
  ChannelLayout layout;         // of the stored tensor, as the first use sees it
  std::optional<int> channelAxis;
  bool computed = false;  // constant arithmetic lies between it and a use
};

// The float initializers that can be quantized, by name. Points into the network.
std::unordered_map<std::string, Weight> findWeights(const Network& network, const GraphIndex& index);

// The values that follow from what some node makes of a weight, or from `values`. Sizes and positions do not,
// nor does what is computed from inputs and from those alone, such as a mask.
std::unordered_set<std::string> valuesAfterWeights(const Network& network, const GraphIndex& index,
                                                   std::unordered_set<std::string> values = {});

}  // namespace quantscope

#pragma once

#include <vector>

#include "core/model/graph.h"

namespace quantscope {

// How an operator without weights can take part in integer arithmetic.
enum class Follower {
  No,
  Moving,     // only moves values, so its output keeps its input's grid
  Computing,  // has an integer kernel with a grid of its own for the output
  OnRequest,  // the same, but it costs too much accuracy unless the plan names the node
};

inline Follower followerKind(const onnx::NodeProto& node, const GraphIndex& index) {
  if (isAnyOp(node, {"MaxPool", "Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze"})) {
    return node.output_size() == 1 && !index.constant(node.input(0)) ? Follower::Moving : Follower::No;
  }
  if (std::ranges::any_of(node.input(), [&](const std::string& input) { return index.constant(input); })) {
    return Follower::No;
  }
  if (isAnyOp(node, {"Add", "Concat", "AveragePool", "GlobalAveragePool"})) return Follower::Computing;
  return isOp(node, "MatMul") ? Follower::OnRequest : Follower::No;
}

// How many of a follower's inputs, from the first, are activations.
inline int activationCount(const onnx::NodeProto& node, Follower kind) {
  return kind == Follower::Moving ? 1 : node.input_size();
}

}  // namespace quantscope

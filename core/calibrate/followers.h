#pragma once

#include "core/model/graph.h"

namespace quantscope {

// How a node without weights can take part in integer arithmetic.
inline GridFlow gridFlowOf(const onnx::NodeProto& node, const GraphIndex& index) {
  const GridFlow flow = traitsOf(node).grid;
  const auto isConstant = [&](const std::string& input) { return index.constant(input) != nullptr; };
  const bool blocked = flow == GridFlow::Moves ? node.output_size() != 1 || isConstant(node.input(0))
                                               : std::ranges::any_of(node.input(), isConstant);
  return blocked ? GridFlow::Stops : flow;
}

// How many of a follower's inputs, from the first, are activations.
inline int activationCount(const onnx::NodeProto& node, GridFlow kind) {
  return kind == GridFlow::Moves ? 1 : node.input_size();
}

}  // namespace quantscope

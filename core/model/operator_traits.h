#pragma once

#include <optional>
#include <string_view>

#include "core/tensor/tensor.h"

namespace onnx {
class NodeProto;
}

namespace quantscope {

// How an operator computes with its weights.
enum class Arithmetic {
  None,
  Convolution,
  TransposedConvolution,
  MatrixProduct,
  Contraction,
  Recurrence,
  Lookup,
  Table,  // it adds, resamples or looks up a table in a way of its own
  Fused,  // a product within an operator that does more, such as one of ONNX Runtime's own
};

// What becomes of a quantized input at an operator without weights.
enum class GridFlow {
  Stops,
  Moves,      // it only moves values, so its output keeps its input's grid
  Computes,   // it has an integer kernel with a grid of its own for the output
  OnRequest,  // the same, but that costs too much accuracy unless the plan names the node
};

// How a node uses one of its inputs.
struct OperandRole {
  bool isWeight = false;
  std::optional<int64_t> channelAxis;  // indexes the outputs, and negative counts from the end; a product
                                       // sums over the other axes
};

// One row of the operator table. An operator without a row has these defaults.
struct OperatorTraits {
  static constexpr int kNoInput = -1;

  Arithmetic arithmetic = Arithmetic::None;
  OperandRole (*roleOf)(const onnx::NodeProto& node, int input, const Shape& shape) =
      [](const onnx::NodeProto&, int, const Shape&) { return OperandRole(); };
  int biasInput = kNoInput;
  GridFlow grid = GridFlow::Stops;
  bool rearranges = false;   // each value of its result is one of its first input's
  bool keepsGrid = false;    // it does not only rearrange, yet its result fits its first input's grid
  bool hasSettings = false;  // its inputs after the first are bounds, scales or the like
  bool draws = false;        // at random
  bool keepsScores = false;  // its result holds class scores if its first input does
  bool clamps = false;       // an integer kernel before it absorbs it
  bool normalizes = false;
  bool yieldsBooleans = false;

  bool convolves() const {
    return arithmetic == Arithmetic::Convolution || arithmetic == Arithmetic::TransposedConvolution;
  }
  bool readsTables() const { return arithmetic == Arithmetic::Lookup || arithmetic == Arithmetic::Table; }
  // Of one activation and one weight, which are its first two inputs.
  bool isProduct() const { return convolves() || arithmetic == Arithmetic::MatrixProduct; }
};

const OperatorTraits& traitsOf(std::string_view op);  // one of another domain as "com.microsoft.Attention"
const OperatorTraits& traitsOf(const onnx::NodeProto& node);

inline bool computesBy(const onnx::NodeProto& node, Arithmetic arithmetic) {
  return traitsOf(node).arithmetic == arithmetic;
}

}  // namespace quantscope

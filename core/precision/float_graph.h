#pragma once

#include "core/model/graph.h"
#include "core/model/value_types.h"
#include "core/precision/island.h"

namespace quantscope {

inline constexpr float kLargestHalf = 65504;
inline constexpr float kLeastNormalHalf = 0x1p-14F;

// What can change its precision in a network, which must outlive it.
class FloatGraph {
 public:
  explicit FloatGraph(const Network& whole);

  ElementType typeOf(const std::string& value) const;  // Undefined if it is unknown, or no tensor
  bool isFloat32(const std::string& value) const { return typeOf(value) == ElementType::Float32; }

  // Whether the node has float32 values that could be float16. The next two say which those are.
  bool takesFloat16(const onnx::NodeProto& node) const;
  bool inputFollows(const onnx::NodeProto& node, int input) const;
  bool outputFollows(const onnx::NodeProto& node, int output) const;

  // A node that puts out what its nested graph does reads that as kNested. Those that only take a value's
  // shape are left out.
  static constexpr int kNested = -1;
  std::vector<GraphIndex::Use> readersOf(const std::string& value) const;
  bool isModelOutput(const std::string& value) const { return outputs_.contains(value); }

  // How many terms each result of a product with weights adds up; 1 for others, or if it is not known.
  int64_t termsOf(const onnx::NodeProto& node) const;
  bool multipliesActivations(
      const onnx::NodeProto& node) const;  // by each other, along its first input's last axis

  // The Max that has raised the value, if it is a mask that was brought into float16's range; else null.
  const onnx::NodeProto* floorOf(const std::string& value) const;

  const Network& network;
  const GraphIndex index;
  const std::vector<const onnx::NodeProto*> nodes;  // in order
  const std::unordered_set<std::string> constants;

 private:
  ElementType resultType(const onnx::NodeProto& node, int output) const;

  int opset_;
  ValueTypes types_;
  std::unordered_set<std::string> outputs_;
  std::unordered_map<std::string, std::vector<const onnx::NodeProto*>> owners_;  // by their nested outputs
};

// Each value of its result is one of its inputs', so it rounds nothing.
bool onlyMovesValues(const onnx::NodeProto& node);
// A product with weights, packed or not.
bool isProductKernel(const onnx::NodeProto& node);
// Its kernel divides a sum, which is so much larger than its result.
bool takesMeans(const onnx::NodeProto& node);

// Its result is the logarithm of a sum within its kernel.
bool takesLogOfSum(const onnx::NodeProto& node);
bool isFusedAttention(const onnx::NodeProto& node);

// How much more a sum of so many terms errs if it is kept in float16 than if it is rounded once. Each partial
// sum is rounded, and its square is on average half of the last one's.
double accumulationGain(int64_t terms);

ProductPrecisions productPrecisionsOf(const Network& network);  // all 0 if nothing in it is float16

}  // namespace quantscope

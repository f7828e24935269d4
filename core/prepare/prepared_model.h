#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/diagnostic.h"
#include "core/model/graph.h"
#include "core/model/model.h"
#include "core/prepare/preparation.h"
#include "core/run/variant.h"

namespace quantscope {

// A Conv, ConvTranspose, MatMul or Gemm that reads its weight directly, or a matrix through a Transpose.
// Only these have activations of their own. In a nested graph, only plain matrix products count.
struct Product {
  const onnx::NodeProto* node = nullptr;
  int activationInput = 0;
  int trailingAxes = 0;  // of the activation, after the axis that is summed over
  int64_t groups = 1;
  int64_t taps = 1;  // weights that one output channel has for one input channel
  bool nested = false;
  bool transposed = false;  // the stored matrix has a row for each of its outputs

  const onnx::NodeProto* biasNode = nullptr;  // itself or an Add, with one constant a channel
  int biasInput = 0;
  const onnx::NodeProto* clamp = nullptr;  // a Relu or Clip that an integer kernel absorbs

  bool isConvolution() const { return computesBy(*node, Arithmetic::Convolution); }
  bool isTransposedConvolution() const { return computesBy(*node, Arithmetic::TransposedConvolution); }
  // Of an activation's last axis with a matrix, and unscaled.
  bool isPlain() const {
    return computesBy(*node, Arithmetic::MatrixProduct) && activationInput == 0 && trailingAxes == 0 &&
           floatAttribute(*node, "alpha", 1) == 1 && floatAttribute(*node, "beta", 1) == 1;
  }
  // Whether the node adds something that is not `biasNode`'s constant for each channel.
  bool addsOtherThanBias() const {
    return !biasNode && traitsOf(*node).biasInput >= 0 && hasInput(*node, traitsOf(*node).biasInput);
  }
  const std::string& input() const { return node->input(activationInput); }
  const std::string& result() const { return (clamp ? clamp : biasNode ? biasNode : node)->output(0); }
};

// A layer as the prepared graph holds it. All is empty for one that cannot be quantized.
struct PreparedLayer {
  TensorSource values;
  ChannelLayout layout;
  std::optional<int> channelAxis;
  bool differsFromStored = false;

  std::vector<const onnx::NodeProto*> users;
  bool direct = true;               // no layout operator lies between the tensor and a user
  bool gathered = false;            // some user looks up its rows
  bool afterNormalization = false;  // one lies somewhere before each user
  // The users that are products and see the tensor as the first user does.
  std::vector<Product> products;
  // Each output channel is a dot product of its weights with a window of the input, which is what
  // equalization and GPTQ build on.
  bool dense = false;
  // It is a matrix that nothing reads but plain products and lookups of whole rows, so that it need never
  // exist in float.
  bool packable = false;

  // One dense product of the main graph is all that uses it.
  bool isSolitary() const { return dense && users.size() == 1 && !products.front().nested; }
  // That product takes one row at a time: it has no window and no groups.
  bool isPointwise() const {
    return isSolitary() && products.front().taps == 1 && products.front().groups == 1;
  }
};

// What a weight's name ends with once it is packed. Segments are cut before it under either name.
inline constexpr const char* kPackedSuffix = "_packed";

// The float model in the form that a plan needs; it computes what the stored one does.
struct PreparedModel {
  PreparedModel(const Model& model, std::shared_ptr<const Network> prepared);

  std::shared_ptr<const Network> network;
  GraphIndex index;
  std::vector<PreparedLayer> layers;  // one for each of Model::layers
  Cuts cuts;
  std::shared_ptr<const Segmentation> segmentation;  // at those cuts
  Preparation preparation;                           // as asked for; it keys what is observed in this graph
  Diagnostics warnings;                              // of what could not be done as asked

  Variant variant() const { return Variant(segmentation); }

  // The value after the Relu or Clip that alone reads this one, else the value itself.
  const std::string& afterClamp(const std::string& value) const;
};

}  // namespace quantscope

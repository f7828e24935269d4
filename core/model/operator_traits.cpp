#include "core/model/operator_traits.h"

#include <unordered_map>

#include "core/base/parse.h"
#include "core/model/graph.h"

namespace quantscope {
namespace {

using Role = OperandRole;

Role convRole(const onnx::NodeProto&, int input, const Shape&) {
  return {input == 1, 0};
}

Role convTransposeRole(const onnx::NodeProto& node, int input, const Shape& shape) {
  const bool isDepthwise =
      shape.size() > 1 && shape[1] == 1 && shape[0] > 1 && intAttribute(node, "group", 1) == shape[0];
  return {input == 1, isDepthwise ? 0 : 1};
}

Role matMulRole(const onnx::NodeProto&, int input, const Shape& shape) {
  return shape.size() < 2 ? Role{input < 2} : Role{input < 2, input - 2};
}

Role gemmRole(const onnx::NodeProto& node, int input, const Shape&) {
  const bool transposed = intAttribute(node, input == 0 ? "transA" : "transB", 0) != 0;
  return {input < 2, transposed ? 1 - input : input};
}

Role recurrentRole(const onnx::NodeProto&, int input, const Shape&) {
  return {input == 1 || input == 2, 1};
}

Role gatherRole(const onnx::NodeProto& node, int input, const Shape& shape) {
  return {input == 0 && shape.size() > 1 && hasInput(node, 1), intAttribute(node, "axis", 0)};
}

// A bias has one row, and a mask is square or has a head axis.
bool isPositionTable(const Shape& shape) {
  constexpr int64_t kLeastSide = 16;
  constexpr int64_t kLeastSize = 16384;
  if (shape.size() < 2 || shape.size() > 3 || elementCount(shape) < kLeastSize) return false;
  const int64_t positions = shape[shape.size() - 2];
  return positions != shape.back() && std::min(positions, shape.back()) >= kLeastSide;
}

Role addendRole(const onnx::NodeProto&, int, const Shape& shape) {
  return {isPositionTable(shape), -2};
}

// Vision transformers resample their position table to the size of the picture.
Role resampledRole(const onnx::NodeProto&, int input, const Shape& shape) {
  constexpr int64_t kLeastSize = 16384;
  return {input == 0 && shape.size() > 2 && elementCount(shape) >= kLeastSize, 1};
}

Role fusedMatMulRole(const onnx::NodeProto& node, int input, const Shape& shape) {
  Role role = gemmRole(node, input, shape);
  role.channelAxis = *role.channelAxis - 2;
  return shape.size() < 2 ? Role{input < 2} : role;
}

Role attentionRole(const onnx::NodeProto&, int input, const Shape&) {
  return {input == 1, 1};
}

// Up to three matrices for each expert, with a row for each output.
Role expertsRole(const onnx::NodeProto&, int input, const Shape& shape) {
  return {(input == 2 || input == 4 || input == 6) && shape.size() == 3, 1};
}

Role gatherNdRole(const onnx::NodeProto& node, int input, const Shape& shape) {
  return {input == 0 && shape.size() > 1 && hasInput(node, 1), intAttribute(node, "batch_dims", 0)};
}

// Words, positions and segments.
Role embeddingsRole(const onnx::NodeProto&, int input, const Shape&) {
  return {input >= 2 && input <= 4, 0};
}

// A label such as the j of "...ij", with its axis: counted from the end behind an ellipsis.
std::vector<std::pair<char, int64_t>> labelsOf(std::string_view term) {
  std::vector<std::pair<char, int64_t>> labels;
  const size_t ellipsis = term.find('.');
  for (int64_t i = 0; i < std::ssize(term); ++i) {
    if (term[i] != '.')
      labels.emplace_back(term[i], static_cast<size_t>(i) < ellipsis ? i : i - std::ssize(term));
  }
  return labels;
}

Role einsumRole(const onnx::NodeProto& node, int input, const Shape&) {
  std::string equation = stringAttribute(node, "equation", "");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string own;
  std::string others;
  int term = 0;
  for (const char label : equation.substr(0, arrow)) {
    if (label == ',') {
      ++term;
    } else {
      (term == input ? own : others) += label;
    }
  }
  Role role;
  std::pair<bool, size_t> best;
  for (const auto& [label, axis] : labelsOf(own)) {
    const bool isShared = others.find(label) != std::string::npos;
    // An implicit output has the labels that occur once, in alphabetical order.
    const size_t implicitPlace = isShared ? std::string::npos : static_cast<unsigned char>(label);
    const size_t place = arrow == std::string::npos ? implicitPlace : equation.find(label, arrow);
    if (place == std::string::npos) {
      role.isWeight = role.isWeight || isShared;
    } else if (const std::pair merit(!isShared, place); merit > best) {
      best = merit;
      role.channelAxis = axis;
    }
  }
  return role;
}

// Operators that are alike share a row, with spaces between them.
const std::pair<std::string_view, OperatorTraits> kRows[] = {
    {"Conv", {Arithmetic::Convolution, convRole, 2}},
    {"ConvTranspose", {Arithmetic::TransposedConvolution, convTransposeRole, 2}},
    {"DeformConv", {Arithmetic::Fused, convRole, 3}},
    {"GatherND", {Arithmetic::Table, gatherNdRole}},
    {"MatMul", {.arithmetic = Arithmetic::MatrixProduct, .roleOf = matMulRole, .grid = GridFlow::OnRequest}},
    {"Gemm", {Arithmetic::MatrixProduct, gemmRole, 2}},
    {"Einsum", {Arithmetic::Contraction, einsumRole}},
    {"LSTM GRU RNN", {Arithmetic::Recurrence, recurrentRole, 3}},
    {"Gather",
     {.arithmetic = Arithmetic::Lookup, .roleOf = gatherRole, .keepsGrid = true, .keepsScores = true}},
    {"Reshape Flatten Squeeze Unsqueeze", {.grid = GridFlow::Moves, .rearranges = true, .keepsScores = true}},
    {"Transpose MaxPool", {.grid = GridFlow::Moves, .rearranges = true}},
    {"Slice Identity", {.rearranges = true, .keepsScores = true}},
    {"Add", {.arithmetic = Arithmetic::Table, .roleOf = addendRole, .grid = GridFlow::Computes}},
    {"Resize",
     {.arithmetic = Arithmetic::Table, .roleOf = resampledRole, .keepsGrid = true, .hasSettings = true}},
    {"Split Expand Tile DepthToSpace SpaceToDepth", {.keepsGrid = true}},
    {"Pad", {.hasSettings = true}},
    {"Dropout", {.hasSettings = true, .keepsScores = true}},
    {"RandomNormal RandomNormalLike RandomUniform RandomUniformLike Bernoulli Multinomial", {.draws = true}},
    {"Concat", {.grid = GridFlow::Computes}},
    {"AveragePool GlobalAveragePool", {.grid = GridFlow::Computes, .keepsScores = true}},
    {"Mul Sub Div Tanh Softmax LeakyRelu HardSigmoid HardSwish Gelu Erf Exp Sqrt",
     {.grid = GridFlow::OnRequest}},
    {"Sigmoid", {.grid = GridFlow::OnRequest, .keepsScores = true}},
    {"Cast ReduceMean QuantizeLinear DequantizeLinear", {.keepsScores = true}},
    {"Relu Clip", {.grid = GridFlow::OnRequest, .hasSettings = true, .clamps = true}},
    {"BatchNormalization", {.keepsScores = true, .normalizes = true}},
    {"LayerNormalization InstanceNormalization GroupNormalization RMSNormalization "
     "SimplifiedLayerNormalization",
     {.normalizes = true}},
    {"Equal Greater GreaterOrEqual Less LessOrEqual And Or Not", {.yieldsBooleans = true}},
    {"com.microsoft.FusedConv", {Arithmetic::Fused, convRole, 2}},
    {"com.microsoft.MoE", {Arithmetic::Fused, expertsRole}},
    {"com.microsoft.FusedGemm", {Arithmetic::Fused, gemmRole, 2}},
    {"com.microsoft.FusedMatMul com.microsoft.TransposeMatMul", {Arithmetic::Fused, fusedMatMulRole}},
    {"com.microsoft.Attention com.microsoft.PackedAttention com.microsoft.DecoderMaskedSelfAttention",
     {Arithmetic::Fused, attentionRole, 2}},
    {"com.microsoft.EmbedLayerNormalization",
     {.arithmetic = Arithmetic::Table, .roleOf = embeddingsRole, .normalizes = true}},
    {"com.microsoft.SkipLayerNormalization com.microsoft.SkipSimplifiedLayerNormalization",
     {.normalizes = true}},
};

}  // namespace

const OperatorTraits& traitsOf(std::string_view op) {
  static const OperatorTraits kPlain;
  static const auto kByName = [] {
    std::unordered_map<std::string_view, const OperatorTraits*> byName;
    for (const auto& [names, traits] : kRows) {
      for (const std::string_view name : split(names, " ")) byName[name] = &traits;
    }
    return byName;
  }();
  const auto found = kByName.find(op);
  return found == kByName.end() ? kPlain : *found->second;
}

const OperatorTraits& traitsOf(const onnx::NodeProto& node) {
  return node.domain().empty() ? traitsOf(node.op_type()) : traitsOf(node.domain() + '.' + node.op_type());
}

}  // namespace quantscope

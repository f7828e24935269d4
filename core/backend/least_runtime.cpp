// Releases are 1.N, and stand here as N. The rows come from the releases' own registries of kernels and
// schemas, and from running exports in each.
#include "core/backend/least_runtime.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/base/parse.h"
#include "core/model/graph.h"

namespace quantscope {
namespace {

using onnx::TensorProto;

constexpr int kOldest = 17;
constexpr int kNewest = 32;
constexpr int kUnknown = kNewest + 1;

// The newest version that a release reads.
struct Support {
  int64_t version;
  int release;
};
constexpr auto kOpsets =
    std::to_array<Support>({{20, 17}, {21, 18}, {22, 21}, {23, 23}, {25, 24}, {26, 25}, {27, 28}, {28, 32}});
constexpr auto kMlOpsets = std::to_array<Support>({{4, 17}, {5, 21}});
constexpr auto kIrVersions = std::to_array<Support>({{9, 17}, {10, 18}, {11, 23}, {13, 24}, {14, 32}});

int releaseFor(std::span<const Support> table, int64_t version) {
  const auto row = std::ranges::lower_bound(table, version, {}, &Support::version);
  return row == table.end() ? kUnknown : row->release;
}

int releaseFor(const onnx::OperatorSetIdProto& opset) {
  if (opset.domain().empty()) return releaseFor(kOpsets, opset.version());
  return opset.domain() == "ai.onnx.ml" ? releaseFor(kMlOpsets, opset.version()) : kOldest;
}

int releaseFor(const TensorProto& tensor) {
  const int type = tensor.data_type();
  if (type == TensorProto::INT2 || type == TensorProto::UINT2) return 24;
  return type == TensorProto::INT4 || type == TensorProto::UINT4 ? 19 : kOldest;
}

// Whether the value is made from an 8-bit constant, without a change of type.
bool holdsBytes(const std::string& value, const GraphIndex& index) {
  const onnx::NodeProto* maker = index.producer(value);
  while (maker && isAnyOp(*maker, {"Reshape", "Slice", "Gather"}) && !index.constant(maker->input(0)))
    maker = index.producer(maker->input(0));
  const bool moves = maker && isAnyOp(*maker, {"Reshape", "Slice", "Gather"});
  const TensorProto* source = index.constant(moves ? maker->input(0) : value);
  return source && (source->data_type() == TensorProto::INT8 || source->data_type() == TensorProto::UINT8);
}

// Where a kernel came later than its opset.
int releaseForStandard(const onnx::NodeProto& node, int opset, const GraphIndex& index) {
  if (isAnyOp(node, {"DeformConv", "TensorScatter"}) || (isOp(node, "LpNormalization") && opset >= 22))
    return 25;
  if (isAnyOp(node, {"Add", "Sub", "Mul"}) && hasInput(node, 1) && holdsBytes(node.input(1), index))
    return 21;
  if (isOp(node, "QLinearMatMul") && opset >= 21) return 20;
  if (isAnyOp(node, {"QuantizeLinear", "DequantizeLinear"}) && intAttribute(node, "block_size", 0) > 0)
    return 19;
  return isOp(node, "Gelu") ? 18 : kOldest;
}

int releaseForMatMulNBits(const onnx::NodeProto& node, const GraphIndex& index) {
  const int64_t bits = intAttribute(node, "bits", 4);
  if (findAttribute(node, "weight_prepacked")) return 28;
  if (bits != 4) return bits == 8 ? 22 : 24;
  const TensorProto* scales = hasInput(node, 2) ? index.constant(node.input(2)) : nullptr;
  if (scales && scales->data_type() == TensorProto::FLOAT16) return 20;
  return node.input_size() > 4 ? 19 : kOldest;
}

int releaseForGroupQueryAttention(const onnx::NodeProto& node) {
  constexpr auto kAttributes = std::to_array<std::pair<const char*, int>>({{"qk_output", 23},
                                                                           {"k_quant_type", 25},
                                                                           {"v_quant_type", 25},
                                                                           {"kv_cache_bit_width", 25},
                                                                           {"qk_norm_epsilon", 28},
                                                                           {"sliding_window_cache", 29},
                                                                           {"causal", 30},
                                                                           {"q_norm_epsilon", 32},
                                                                           {"k_norm_epsilon", 32}});
  constexpr auto kInputCounts =
      std::to_array<Support>({{9, 20}, {11, 22}, {12, 23}, {14, 25}, {16, 28}, {17, 32}});
  int release = releaseFor(kInputCounts, node.input_size());
  for (const auto& [name, since] : kAttributes)
    release = std::max(release, findAttribute(node, name) ? since : 0);
  return release;
}

// One that has no row here is known to work only in the release that we carry.
int releaseForOwn(const onnx::NodeProto& node, const GraphIndex& index) {
  constexpr std::string_view kOld =
      "Attention BiasGelu DequantizeLinear DynamicQuantizeLSTM DynamicQuantizeMatMul EmbedLayerNormalization "
      "FastGelu FusedConv FusedGemm FusedMatMul Gelu MatMulIntegerToFloat QAttention QGemm QLinearAdd "
      "QLinearAveragePool QLinearConcat QLinearGlobalAveragePool QLinearLeakyRelu QLinearMul QLinearSigmoid "
      "QLinearSoftmax QuantizeLinear QuickGelu SkipLayerNormalization";
  const std::string& op = node.op_type();
  if (op == "MatMulNBits") return releaseForMatMulNBits(node, index);
  if (op == "GroupQueryAttention") return releaseForGroupQueryAttention(node);
  if (op == "MultiHeadAttention") return node.input_size() > 8 ? 22 : kOldest;
  if (op == "GatherBlockQuantized") return findAttribute(node, "bits") ? 23 : 20;
  if (op == "RotaryEmbedding" || op == "SkipSimplifiedLayerNormalization") return 19;
  return std::ranges::count(split(kOld, " "), op) > 0 ? kOldest : kNewest;
}

int releaseFor(const onnx::NodeProto& node, int opset, const GraphIndex& index) {
  if (node.domain().empty()) return releaseForStandard(node, opset, index);
  if (node.domain() == kRuntimeDomain) return releaseForOwn(node, index);
  return node.domain() == "ai.onnx.ml" ? kOldest : kUnknown;
}

}  // namespace

std::string leastRuntimeFor(const Network& network) {
  const GraphIndex index(network);
  int release = releaseFor(kIrVersions, network.proto.ir_version());
  for (const auto& opset : network.proto.opset_import()) release = std::max(release, releaseFor(opset));
  forEachGraph(network.proto.graph(), [&](const onnx::GraphProto& graph) {
    for (const auto& tensor : graph.initializer()) release = std::max(release, releaseFor(tensor));
    for (const auto& node : graph.node())
      release = std::max(release, releaseFor(node, network.opset(), index));
  });
  return release == kUnknown ? "" : fmt::format("1.{}", release);
}

}  // namespace quantscope

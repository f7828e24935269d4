#include "core/precision/float_graph.h"

#include <fmt/format.h>
#include <onnx/defs/schema.h>

#include <cmath>

#include "core/base/parse.h"
#include "core/model/slicer.h"
#include "core/prepare/fold.h"

namespace quantscope {
namespace {

using Parameter = onnx::OpSchema::FormalParameter;

// ONNX Runtime's own operators have no schema here. These compute in the type of their first float input,
// which all their floats share.
bool isOfOneFloatType(const onnx::NodeProto& node) {
  static const std::vector<std::string_view> kNames = split(
      "Attention BiasGelu FastGelu FusedConv FusedGemm FusedMatMul GatherBlockQuantized Gelu "
      "GroupQueryAttention "
      "MatMulNBits MultiHeadAttention QuickGelu RotaryEmbedding SkipLayerNormalization "
      "SkipSimplifiedLayerNormalization",
      " ");
  return isOp(node, "SimplifiedLayerNormalization") ||
         (node.domain() == kRuntimeDomain && std::ranges::count(kNames, node.op_type()) > 0);
}

// Their means and inverse deviations are float32 at any precision.
bool isStatistic(const onnx::NodeProto& node, int output) {
  return traitsOf(node).normalizes && (output == 1 || output == 2);
}

const Parameter* parameterOf(const onnx::NodeProto& node, int opset, bool isInput, int place) {
  const onnx::OpSchema* schema =
      node.domain().empty() ? onnx::OpSchemaRegistry::Schema(node.op_type(), opset) : nullptr;
  if (!schema) return nullptr;
  const std::vector<Parameter>& parameters = isInput ? schema->inputs() : schema->outputs();
  return parameters.empty() ? nullptr : &parameters[std::min<size_t>(place, parameters.size() - 1)];
}

bool allowsFloat16(const Parameter* parameter) {
  return parameter && std::ranges::any_of(parameter->GetTypes(),
                                          [](const std::string* type) { return *type == "tensor(float16)"; });
}

ElementType soleTypeOf(const Parameter& parameter) {
  if (parameter.GetTypes().size() != 1) return ElementType::Undefined;
  const std::string& name = **parameter.GetTypes().begin();
  for (const ElementType type :
       {ElementType::Bool, ElementType::Int32, ElementType::Int64, ElementType::UInt8}) {
    if (name == fmt::format("tensor({})", nameOf(type))) return type;
  }
  return name == "tensor(float)" ? ElementType::Float32 : ElementType::Undefined;
}

}  // namespace

FloatGraph::FloatGraph(const Network& whole)
    : network(whole),
      index(whole),
      nodes(nodesInOrder(whole)),
      constants(constantValues(whole)),
      opset_(whole.opset()),
      types_(inferValueTypes(whole)) {
  for (const auto& output : whole.proto.graph().output()) outputs_.insert(output.name());
  for (const onnx::NodeProto* node : nodes) {
    for (const onnx::AttributeProto& attribute : node->attribute()) {
      for (const auto& output : attribute.g().output()) owners_[output.name()].push_back(node);
    }
    // Inference stops at an operator of ONNX Runtime's own.
    for (int i = 0; i < node->output_size(); ++i) {
      const std::string& name = node->output(i);
      if (!name.empty() && !types_.contains(name)) types_[name] = {name, resultType(*node, i)};
    }
  }
}

ElementType FloatGraph::resultType(const onnx::NodeProto& node, int output) const {
  if (isOp(node, "Cast")) return static_cast<ElementType>(intAttribute(node, "to", 0));
  if (isOp(node, "If")) return typeOf(node.attribute(0).g().output(output).name());
  if (isOp(node, "DequantizeLinear")) return typeOf(node.input(1));
  if (isOp(node, "ConstantOfShape")) {
    const onnx::AttributeProto* fill = findAttribute(node, "value");
    return fill ? static_cast<ElementType>(fill->t().data_type()) : ElementType::Float32;
  }
  if (isOfOneFloatType(node) || node.op_type() == "MatMulIntegerToFloat") {
    const auto first =
        std::ranges::find_if(node.input(), [&](const auto& input) { return isFloat(typeOf(input)); });
    if (isStatistic(node, output)) return ElementType::Float32;
    return first == node.input().end() ? ElementType::Undefined : typeOf(*first);
  }
  const Parameter* result = parameterOf(node, opset_, false, output);
  if (!result) return ElementType::Undefined;
  for (int i = 0; i < node.input_size(); ++i) {
    const Parameter* operand = parameterOf(node, opset_, true, i);
    if (hasInput(node, i) && operand && operand->GetTypeStr() == result->GetTypeStr())
      return typeOf(node.input(i));
  }
  return soleTypeOf(*result);
}

ElementType FloatGraph::typeOf(const std::string& value) const {
  const auto found = types_.find(value);
  return found == types_.end() ? ElementType::Undefined : found->second.type;
}

bool FloatGraph::inputFollows(const onnx::NodeProto& node, int input) const {
  if (input == kNested) return isOp(node, "If");
  if (!isFloat32(node.input(input)) || (isOp(node, "Resize") && input > 0)) return false;
  return isOfOneFloatType(node) || allowsFloat16(parameterOf(node, opset_, true, input));
}

bool FloatGraph::outputFollows(const onnx::NodeProto& node, int output) const {
  if (!isFloat32(node.output(output)) || isStatistic(node, output)) return false;
  if (isOp(node, "DequantizeLinear")) return inputFollows(node, 1);
  return isOfOneFloatType(node) || allowsFloat16(parameterOf(node, opset_, false, output));
}

bool FloatGraph::takesFloat16(const onnx::NodeProto& node) const {
  const auto isUntyped = [&](const std::string& value) {
    return !value.empty() && typeOf(value) == ElementType::Undefined;
  };
  // An attribute, or a nested graph, fixes the types of these.
  if (traitsOf(node).draws ||
      isAnyOp(node, {"Loop", "Scan", "ConstantOfShape", "EyeLike", "Shape", "Size"}) ||
      findAttribute(node, "output_dtype") || findAttribute(node, "output_datatype") ||
      std::ranges::any_of(node.input(), isUntyped) || std::ranges::any_of(node.output(), isUntyped))
    return false;
  // Wide codes have finer steps than float16.
  if (isAnyOp(node, {"QuantizeLinear", "DequantizeLinear"}) &&
      bitsOf(typeOf(isOp(node, "QuantizeLinear") ? node.output(0) : node.input(0))) > 8)
    return false;
  for (int i = 0; i < node.input_size(); ++i) {
    if (inputFollows(node, i)) return true;
  }
  return node.output_size() > 0 && std::ranges::any_of(std::views::iota(0, node.output_size()),
                                                       [&](int i) { return outputFollows(node, i); });
}

std::vector<GraphIndex::Use> FloatGraph::readersOf(const std::string& value) const {
  std::vector<GraphIndex::Use> readers;
  std::ranges::copy_if(index.uses(value), std::back_inserter(readers),
                       [](const GraphIndex::Use& use) { return !isAnyOp(*use.node, {"Shape", "Size"}); });
  if (const auto found = owners_.find(value); found != owners_.end()) {
    for (const onnx::NodeProto* owner : found->second) readers.push_back({owner, kNested});
  }
  return readers;
}

int64_t FloatGraph::termsOf(const onnx::NodeProto& node) const {
  if (node.op_type() == "MatMulNBits") return intAttribute(node, "K", 1);
  if (!isProductKernel(node) || !constants.contains(node.input(1))) return 1;
  const auto weights = types_.find(node.input(1));
  const Shape shape = weights == types_.end() ? Shape() : weights->second.shape.value_or(Shape());
  if (shape.size() < 2 || std::ranges::count(shape, -1) > 0) return 1;
  if (computesBy(node, Arithmetic::Convolution)) return elementCount({shape.begin() + 1, shape.end()});
  if (computesBy(node, Arithmetic::TransposedConvolution))
    return shape.front() / std::max<int64_t>(1, intAttribute(node, "group", 1));
  return intAttribute(node, "transB", 0) != 0 ? shape.back() : shape[shape.size() - 2];
}

bool FloatGraph::multipliesActivations(const onnx::NodeProto& node) const {
  return isOp(node, "MatMul") && !constants.contains(node.input(1));
}

const onnx::NodeProto* FloatGraph::floorOf(const std::string& value) const {
  const onnx::NodeProto* maker = index.producer(value);
  return maker && isOp(*maker, "Max") && hasInput(*maker, 1) && maker->input(1) == kMaskFloor ? maker
                                                                                              : nullptr;
}

bool takesLogOfSum(const onnx::NodeProto& node) {
  return isAnyOp(node, {"ReduceLogSumExp", "ReduceLogSum", "Softplus"});
}

bool isFusedAttention(const onnx::NodeProto& node) {
  return node.op_type().ends_with("Attention");
}

bool onlyMovesValues(const onnx::NodeProto& node) {
  return traitsOf(node).rearranges ||
         isAnyOp(node, {"Concat", "Split", "Expand", "Tile", "Gather", "GatherND", "GatherElements", "Where",
                        "Pad", "Relu", "Neg", "DepthToSpace", "SpaceToDepth", "If"});
}

bool isProductKernel(const onnx::NodeProto& node) {
  return (traitsOf(node).isProduct() || node.op_type() == "MatMulNBits") && node.input_size() > 1;
}

bool takesMeans(const onnx::NodeProto& node) {
  return isAnyOp(node, {"ReduceMean", "GlobalAveragePool", "AveragePool"});
}

double accumulationGain(int64_t terms) {
  return std::sqrt(std::max(1.0, static_cast<double>(terms) / 2));
}

ProductPrecisions productPrecisionsOf(const Network& network) {
  static constexpr int kHalf = onnx::TensorProto::FLOAT16;
  bool hasHalves = false;
  forEachGraph(network.proto.graph(), [&](const onnx::GraphProto& graph) {
    hasHalves |= std::ranges::count(graph.initializer(), kHalf, &onnx::TensorProto::data_type) > 0 ||
                 std::ranges::any_of(graph.node(),
                                     [](const auto& node) { return intAttribute(node, "to", 0) == kHalf; });
  });
  ProductPrecisions products;
  if (!hasHalves) return products;
  const FloatGraph graph(network);
  for (const onnx::NodeProto* node : graph.nodes) {
    if (!isProductKernel(*node) || !graph.constants.contains(node->input(1))) continue;
    if (graph.typeOf(node->output(0)) == ElementType::Float16) {
      ++products.float16;
      continue;
    }
    ++products.float32;
    const onnx::NodeProto* maker = graph.index.producer(node->input(1));
    if (maker && isOp(*maker, "Cast") && graph.typeOf(maker->input(0)) == ElementType::Float16)
      ++products.widened;
  }
  return products;
}

}  // namespace quantscope

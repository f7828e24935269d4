#include "core/formats/convert.h"
#include "core/model/graph.h"
#include "core/prepare/fold.h"

namespace quantscope {
namespace {

constexpr int kHalf = onnx::TensorProto::FLOAT16;
constexpr int kSingle = onnx::TensorProto::FLOAT;

bool isHalf(const onnx::ValueInfoProto& value) {
  return value.type().tensor_type().elem_type() == kHalf;
}

void retype(google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>& values) {
  for (onnx::ValueInfoProto& value : values) {
    if (isHalf(value)) value.mutable_type()->mutable_tensor_type()->set_elem_type(kSingle);
  }
}

void widen(onnx::TensorProto& initializer, Network& network) {
  if (initializer.data_type() != kHalf) return;
  const TensorSource half = network.sourceOf(initializer);
  network.assign(initializer, std::string(initializer.name()),
                 {ElementType::Float32, half.shape, fingerprint(half.identity, "float32"),
                  [half] { return toFloat32(half.read()); }});
}

void widen(onnx::AttributeProto& attribute) {
  if ((attribute.name() == "to" || attribute.name() == "dtype") && attribute.i() == kHalf)
    attribute.set_i(kSingle);
  if (attribute.has_t() && attribute.t().data_type() == kHalf)
    storeInline(*attribute.mutable_t(), toFloat32(tensorFromProto(attribute.t())));
}

onnx::NodeProto castNode(const std::string& input, const std::string& output, int type) {
  onnx::NodeProto node = makeNode("Cast", {input}, output);
  setIntAttribute(node, "to", type);
  return node;
}

// The model's own inputs and outputs keep their names and types, with a Cast beside each.
void castPorts(Network& network) {
  onnx::GraphProto& main = *network.proto.mutable_graph();
  FreshNames names(network);
  std::unordered_map<std::string, std::string> inner;
  google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
  std::vector<onnx::NodeProto> last;
  for (const auto& input : main.input()) {
    if (isHalf(input))
      *nodes.Add() =
          castNode(input.name(), inner[input.name()] = names.take(input.name() + "_float32"), kSingle);
  }
  for (const auto& output : main.output()) {
    if (isHalf(output) && !inner.contains(output.name()))
      last.push_back(
          castNode(inner[output.name()] = names.take(output.name() + "_float32"), output.name(), kHalf));
  }
  const auto rename = [&](std::string& value) {
    if (const auto found = inner.find(value); found != inner.end()) value = found->second;
  };
  editEachGraph(main, [&](onnx::GraphProto& graph) {
    for (onnx::NodeProto& node : *graph.mutable_node()) {
      std::ranges::for_each(*node.mutable_input(), rename);
      std::ranges::for_each(*node.mutable_output(), rename);
    }
    for (onnx::ValueInfoProto& value : *graph.mutable_value_info()) rename(*value.mutable_name());
  });
  nodes.MergeFrom(main.node());
  nodes.Add(last.begin(), last.end());
  nodes.Swap(main.mutable_node());
}

}  // namespace

Network widenHalves(Network network) {
  editEachGraph(*network.proto.mutable_graph(), [&](onnx::GraphProto& graph) {
    for (onnx::TensorProto& initializer : *graph.mutable_initializer()) widen(initializer, network);
    for (onnx::NodeProto& node : *graph.mutable_node()) {
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) widen(attribute);
    }
    retype(*graph.mutable_value_info());
    if (&graph == &network.proto.graph()) return;
    retype(*graph.mutable_input());
    retype(*graph.mutable_output());
  });
  castPorts(network);
  return network;
}

}  // namespace quantscope

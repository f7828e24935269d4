#include "core/prepare/constant_values.h"

#include <algorithm>

#include "core/model/graph.h"
#include "core/runtime/session.h"

namespace quantscope {

TensorSource computedSource(const Slicer& slicer, const Slice& slice, ElementType type, Shape shape) {
  const auto part = std::make_shared<const Network>(slicer.extract(slice, {}));
  return {type, std::move(shape), slicer.identityOf(slice),
          [part] { return Session(*part, Optimization::Off).run({}).front(); }};
}

void storeTrainedCodes(Network& network) {
  onnx::GraphProto& graph = *network.proto.mutable_graph();
  const auto quantizesStub = [&](const onnx::NodeProto& node) {
    return isOp(node, "QuantizeLinear") && hasInput(node, 0) && network.sources.contains(node.input(0));
  };
  if (std::ranges::none_of(graph.node(), quantizesStub)) return;

  std::unordered_map<std::string, TensorSource> codes;
  const GraphIndex index(network);
  const Slicer slicer(network);
  for (const onnx::NodeProto& node : graph.node()) {
    if (!quantizesStub(node) || !index.soleReader(node.input(0)) || !slicer.isConstant(node.output(0)) ||
        !index.constant(node.input(0)) || index.isOutput(node.output(0)))
      continue;
    const onnx::TensorProto* zero = hasInput(node, 2) ? index.constant(node.input(2)) : nullptr;
    if (hasInput(node, 2) && !zero) continue;
    const auto type = static_cast<ElementType>(
        zero ? zero->data_type()
             : std::max<int64_t>(intAttribute(node, "output_dtype", 0), onnx::TensorProto::UINT8));
    if (type != ElementType::Int8 && type != ElementType::UInt8) continue;
    codes[node.output(0)] = computedSource(slicer, slicer.slice({}, {node.output(0)}), type,
                                           network.sources.at(node.input(0)).shape);
  }
  google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
  nodes.Swap(graph.mutable_node());
  for (onnx::NodeProto& node : nodes) {
    if (const auto found = quantizesStub(node) ? codes.find(node.output(0)) : codes.end();
        found != codes.end()) {
      network.assign(*graph.add_initializer(), found->first, found->second);
    } else {
      *graph.add_node() = std::move(node);
    }
  }
}

}  // namespace quantscope

#include "core/model/slicer.h"

#include <algorithm>
#include <set>

#include "core/model/graph.h"
#include "core/model/operator_traits.h"

namespace quantscope {
namespace {

template <class Visit>
void forEachNestedInitializer(const onnx::NodeProto& node, const Visit& visit) {
  const auto visitAll = [&](const onnx::GraphProto& graph) {
    std::ranges::for_each(graph.initializer(), visit);
  };
  for (const auto& attribute : node.attribute()) {
    if (attribute.has_g()) forEachGraph(attribute.g(), visitAll);
    for (const auto& graph : attribute.graphs()) forEachGraph(graph, visitAll);
  }
}

}  // namespace

std::unordered_set<std::string> constantValues(const Network& network) {
  std::unordered_set<std::string> constants;
  forEachGraph(network.proto.graph(), [&](const onnx::GraphProto& graph) {
    for (const auto& initializer : graph.initializer()) constants.insert(initializer.name());
    for (const auto& node : graph.node()) {
      const auto isConstant = [&](const std::string& value) { return constants.contains(value); };
      if (!traitsOf(node).draws && std::ranges::all_of(valuesReadBy(node), isConstant)) {
        constants.insert(node.output().begin(), node.output().end());
      }
    }
  });
  constants.erase("");
  return constants;
}

Slicer::Slicer(const Network& network) : network_(network), constants_(constantValues(network)) {
  const onnx::GraphProto& graph = network.proto.graph();
  for (int i = 0; i < graph.initializer_size(); ++i) initializers_[graph.initializer(i).name()] = i;
  for (int i = 0; i < graph.node_size(); ++i) {
    const onnx::NodeProto& node = graph.node(i);
    reads_.push_back(valuesReadBy(node));
    for (const std::string& output : node.output()) producers_[output] = i;
    if (std::ranges::none_of(node.output(), [&](const std::string& value) { return isConstant(value); })) {
      variableNodes_.push_back(i);
    }
  }
}

Slice Slicer::slice(std::span<const int> variableNodes, std::vector<std::string> outputs) const {
  std::set<int> nodes(variableNodes.begin(), variableNodes.end());
  std::vector<std::string> pending = outputs;
  for (const int node : variableNodes)
    pending.insert(pending.end(), reads_[node].begin(), reads_[node].end());

  Slice result{.outputs = std::move(outputs)};
  std::unordered_set<std::string> seen;
  while (!pending.empty()) {
    const std::string value = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(value).second) continue;
    const auto producer = producers_.find(value);
    if (const auto initializer = initializers_.find(value); initializer != initializers_.end()) {
      result.initializers.push_back(initializer->second);
    } else if (isConstant(value)) {
      nodes.insert(producer->second);
      pending.insert(pending.end(), reads_[producer->second].begin(), reads_[producer->second].end());
    } else if (producer == producers_.end() || !nodes.contains(producer->second)) {
      result.inputs.push_back(value);
    }
  }
  result.nodes.assign(nodes.begin(), nodes.end());
  return result;
}

Fingerprint Slicer::identityOf(const Slice& slice) const {
  const onnx::GraphProto& graph = network_.proto.graph();
  Fingerprint identity = fingerprint(network_.opset());
  const auto addStub = [&](const onnx::TensorProto& initializer) {
    const auto source = network_.sources.find(initializer.name());
    if (source != network_.sources.end()) identity = mix(identity, source->second.identity);
  };
  for (const int node : slice.nodes) {
    identity = fingerprint(identity, graph.node(node).SerializeAsString());
    forEachNestedInitializer(graph.node(node), addStub);
  }
  for (const int initializer : slice.initializers) {
    identity = fingerprint(identity, graph.initializer(initializer).SerializeAsString());
    addStub(graph.initializer(initializer));
  }
  for (const std::string& output : slice.outputs) identity = fingerprint(identity, output);
  return identity;
}

Network Slicer::extract(const Slice& slice, const Feed& example) const {
  const onnx::GraphProto& whole = network_.proto.graph();
  Network part;
  part.proto.set_ir_version(network_.proto.ir_version());
  *part.proto.mutable_opset_import() = network_.proto.opset_import();
  onnx::GraphProto& graph = *part.proto.mutable_graph();
  graph.set_name("slice");

  const auto carryValues = [&](const onnx::TensorProto& initializer) {
    const auto source = network_.sources.find(initializer.name());
    if (source != network_.sources.end()) part.sources.insert(*source);
  };
  for (const int node : slice.nodes)
    forEachNestedInitializer(*graph.add_node() = whole.node(node), carryValues);
  for (const int initializer : slice.initializers)
    carryValues(*graph.add_initializer() = whole.initializer(initializer));
  // Shapes stay open, since they may differ from one sample to the next.
  for (const std::string& name : slice.inputs) {
    onnx::ValueInfoProto& input = *graph.add_input();
    input.set_name(name);
    input.mutable_type()->mutable_tensor_type()->set_elem_type(static_cast<int32_t>(example.at(name).type()));
  }
  for (const std::string& name : slice.outputs) graph.add_output()->set_name(name);
  return part;
}

}  // namespace quantscope

#include "core/model/graph.h"

#include <algorithm>

#include "core/formats/convert.h"

namespace quantscope {
namespace {

onnx::AttributeProto& resetAttribute(onnx::NodeProto& node, const std::string& name,
                                     onnx::AttributeProto::AttributeType type) {
  auto& attributes = *node.mutable_attribute();
  const auto found =
      std::ranges::find_if(attributes, [&](const auto& other) { return other.name() == name; });
  onnx::AttributeProto& attribute = found == attributes.end() ? *attributes.Add() : *found;
  attribute.Clear();
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

template <class Visit>
void forEachNestedGraph(const onnx::NodeProto& node, const Visit& visit) {
  for (const auto& attribute : node.attribute()) {
    if (attribute.has_g()) visit(attribute.g());
    for (const auto& graph : attribute.graphs()) visit(graph);
  }
}

template <class Edit>
void editEachNestedGraph(onnx::NodeProto& node, const Edit& edit) {
  for (auto& attribute : *node.mutable_attribute()) {
    if (attribute.has_g()) edit(*attribute.mutable_g());
    for (auto& graph : *attribute.mutable_graphs()) edit(graph);
  }
}

void addDefinedValues(const onnx::GraphProto& graph, std::unordered_set<std::string>& names) {
  for (const auto& input : graph.input()) names.insert(input.name());
  for (const auto& initializer : graph.initializer()) names.insert(initializer.name());
  for (const auto& node : graph.node()) names.insert(node.output().begin(), node.output().end());
}

template <class Field, class Predicate>
void eraseIf(Field& field, const Predicate& unwanted) {
  int kept = 0;
  for (int i = 0; i < field.size(); ++i) {
    if (!unwanted(field.Get(i))) field.SwapElements(kept++, i);
  }
  field.DeleteSubrange(kept, field.size() - kept);
}

// Names are unique across graphs, so one set of needed values serves them all.
void prune(onnx::GraphProto& graph, std::unordered_set<std::string>& needed) {
  const auto isNeeded = [&](const std::string& name) { return !name.empty() && needed.contains(name); };
  for (const auto& output : graph.output()) needed.insert(output.name());
  for (const auto& input : graph.input()) needed.insert(input.name());
  for (int i = graph.node_size() - 1; i >= 0; --i) {
    onnx::NodeProto& node = *graph.mutable_node(i);
    if (std::ranges::none_of(node.output(), isNeeded)) continue;
    needed.insert(node.input().begin(), node.input().end());
    editEachNestedGraph(node, [&](onnx::GraphProto& nested) { prune(nested, needed); });
  }
  eraseIf(*graph.mutable_node(),
          [&](const auto& node) { return std::ranges::none_of(node.output(), isNeeded); });
  eraseIf(*graph.mutable_initializer(), [&](const auto& tensor) { return !isNeeded(tensor.name()); });
  eraseIf(*graph.mutable_value_info(), [&](const auto& info) { return !isNeeded(info.name()); });
}

}  // namespace

bool isOp(const onnx::NodeProto& node, std::string_view op) {
  return node.op_type() == op && (node.domain().empty() || node.domain() == "ai.onnx");
}

bool isAnyOp(const onnx::NodeProto& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::any_of(ops, [&](std::string_view op) { return isOp(node, op); });
}

bool hasInput(const onnx::NodeProto& node, int index) {
  return index < node.input_size() && !node.input(index).empty();
}

const onnx::AttributeProto* findAttribute(const onnx::NodeProto& node, std::string_view name) {
  for (const auto& attribute : node.attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

int64_t intAttribute(const onnx::NodeProto& node, std::string_view name, int64_t fallback) {
  const auto* attribute = findAttribute(node, name);
  return attribute ? attribute->i() : fallback;
}

float floatAttribute(const onnx::NodeProto& node, std::string_view name, float fallback) {
  const auto* attribute = findAttribute(node, name);
  return attribute ? attribute->f() : fallback;
}

std::string stringAttribute(const onnx::NodeProto& node, std::string_view name, const std::string& fallback) {
  const auto* attribute = findAttribute(node, name);
  return attribute ? attribute->s() : fallback;
}

std::vector<int64_t> intsAttribute(const onnx::NodeProto& node, std::string_view name,
                                   const std::vector<int64_t>& fallback) {
  const auto* attribute = findAttribute(node, name);
  return attribute ? std::vector<int64_t>(attribute->ints().begin(), attribute->ints().end()) : fallback;
}

void setIntAttribute(onnx::NodeProto& node, const std::string& name, int64_t value) {
  resetAttribute(node, name, onnx::AttributeProto::INT).set_i(value);
}

void setFloatAttribute(onnx::NodeProto& node, const std::string& name, float value) {
  resetAttribute(node, name, onnx::AttributeProto::FLOAT).set_f(value);
}

void setStringAttribute(onnx::NodeProto& node, const std::string& name, const std::string& value) {
  resetAttribute(node, name, onnx::AttributeProto::STRING).set_s(value);
}

void setIntsAttribute(onnx::NodeProto& node, const std::string& name, const std::vector<int64_t>& values) {
  resetAttribute(node, name, onnx::AttributeProto::INTS).mutable_ints()->Add(values.begin(), values.end());
}

onnx::NodeProto makeNode(const std::string& op, const std::vector<std::string>& inputs,
                         const std::string& output) {
  onnx::NodeProto node;
  node.set_op_type(op);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(output);
  return node;
}

void importRuntimeOperators(Network& network) {
  auto& imports = *network.proto.mutable_opset_import();
  if (std::ranges::find(imports, kRuntimeDomain, &onnx::OperatorSetIdProto::domain) != imports.end()) return;
  onnx::OperatorSetIdProto& added = *imports.Add();
  added.set_domain(kRuntimeDomain);
  added.set_version(1);
}

void forEachGraph(const onnx::GraphProto& graph, const std::function<void(const onnx::GraphProto&)>& visit) {
  visit(graph);
  for (const auto& node : graph.node()) {
    forEachNestedGraph(node, [&](const onnx::GraphProto& nested) { forEachGraph(nested, visit); });
  }
}

void editEachGraph(onnx::GraphProto& graph, const std::function<void(onnx::GraphProto&)>& edit) {
  edit(graph);
  for (auto& node : *graph.mutable_node()) {
    editEachNestedGraph(node, [&](onnx::GraphProto& nested) { editEachGraph(nested, edit); });
  }
}

std::vector<const onnx::NodeProto*> nodesInOrder(const Network& network) {
  std::vector<const onnx::NodeProto*> nodes;
  const std::function<void(const onnx::GraphProto&)> add = [&](const onnx::GraphProto& graph) {
    for (const onnx::NodeProto& node : graph.node()) {
      forEachNestedGraph(node, add);
      nodes.push_back(&node);
    }
  };
  add(network.proto.graph());
  return nodes;
}

bool hasQdqPairs(const Network& network) {
  return std::ranges::any_of(nodesInOrder(network),
                             [](const onnx::NodeProto* node) { return isOp(*node, "DequantizeLinear"); });
}

std::vector<std::string> valuesReadBy(const onnx::NodeProto& node) {
  std::vector<std::string> values;
  for (const std::string& input : node.input()) {
    if (!input.empty()) values.push_back(input);
  }
  forEachNestedGraph(node, [&](const onnx::GraphProto& nested) {
    std::unordered_set<std::string> known;
    addDefinedValues(nested, known);
    const auto note = [&](const std::string& value) {
      if (known.insert(value).second) values.push_back(value);
    };
    for (const auto& inner : nested.node()) std::ranges::for_each(valuesReadBy(inner), note);
    for (const auto& output : nested.output()) note(output.name());
  });
  return values;
}

GraphIndex::GraphIndex(const Network& network) : network_(network) {
  forEachGraph(network.proto.graph(), [&](const onnx::GraphProto& graph) {
    const auto define = [&](const std::string& name) -> Value& {
      Value& value = values_[name];
      value.graph = &graph;
      return value;
    };
    for (const auto& input : graph.input()) define(input.name()).isInput = true;
    for (const auto& initializer : graph.initializer()) define(initializer.name()).initializer = &initializer;
    for (const auto& output : graph.output()) values_[output.name()].isOutput = true;
    for (const auto& node : graph.node()) {
      graphs_[&node] = &graph;
      for (int i = 0; i < node.input_size(); ++i) values_[node.input(i)].uses.push_back({&node, i});
      for (const std::string& output : node.output()) define(output).producer = &node;
    }
  });
  values_.erase("");
}

const GraphIndex::Value& GraphIndex::find(const std::string& value) const {
  static const Value kUnknown;
  const auto found = values_.find(value);
  return found == values_.end() ? kUnknown : found->second;
}

const onnx::NodeProto* GraphIndex::producer(const std::string& value) const {
  return find(value).producer;
}

std::span<const GraphIndex::Use> GraphIndex::uses(const std::string& value) const {
  return find(value).uses;
}

bool GraphIndex::isOutput(const std::string& value) const {
  return find(value).isOutput;
}

const onnx::GraphProto* GraphIndex::graphOf(const onnx::NodeProto& node) const {
  return graphs_.at(&node);
}

const onnx::NodeProto* GraphIndex::soleReader(const std::string& value) const {
  const Value& found = find(value);
  if (found.uses.size() != 1 || found.isOutput) return nullptr;
  const onnx::NodeProto* reader = found.uses.front().node;
  return graphOf(*reader) == found.graph ? reader : nullptr;
}

const onnx::TensorProto* GraphIndex::constant(const std::string& value) const {
  const Value& found = find(value);
  return found.isInput ? nullptr : found.initializer;
}

std::optional<float> GraphIndex::scalar(const std::string& value) const {
  const onnx::TensorProto* tensor = constant(value);
  if (!tensor || !isConvertible(static_cast<ElementType>(tensor->data_type())) ||
      std::ranges::any_of(tensor->dims(), [](int64_t size) { return size != 1; })) {
    return std::nullopt;
  }
  return toFloat32(network_.sourceOf(*tensor).read()).floats().front();
}

FreshNames::FreshNames(const Network& network) {
  forEachGraph(network.proto.graph(),
               [&](const onnx::GraphProto& graph) { addDefinedValues(graph, taken_); });
}

std::string FreshNames::take(const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; !taken_.insert(name).second; ++number) name = wanted + std::to_string(number);
  return name;
}

void removeUnused(Network& network) {
  std::unordered_set<std::string> needed;
  prune(*network.proto.mutable_graph(), needed);
  std::erase_if(network.sources, [&](const auto& entry) { return !needed.contains(entry.first); });
}

}  // namespace quantscope

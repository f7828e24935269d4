#include "core/precision/conversion.h"

#include <cmath>

#include "core/formats/convert.h"
#include "core/precision/float_graph.h"

namespace quantscope {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

// What is finite stays so, and a scale stays above zero.
TensorSource saturatedHalves(const TensorSource& source) {
  return {ElementType::Float16, source.shape, fingerprint(source.identity, "float16"), [source] {
            static constexpr float kLeastHalf = 0x1p-24F;
            const Tensor values = source.read();
            Tensor fitted(ElementType::Float32, values.shape());
            std::ranges::transform(values.floats(), fitted.fill<float>().begin(), [](float value) {
              if (value == 0 || !std::isfinite(value)) return value;
              return std::copysign(std::clamp(std::abs(value), kLeastHalf, kLargestHalf), value);
            });
            return convert(fitted, ElementType::Float16);
          }};
}

void setElementType(onnx::ValueInfoProto& value, ElementType type) {
  value.mutable_type()->mutable_tensor_type()->set_elem_type(static_cast<int32_t>(type));
}

void renameValues(Network& network, const std::unordered_map<std::string, std::string>& names) {
  const auto rename = [&](std::string& value) {
    if (const auto found = names.find(value); found != names.end()) value = found->second;
  };
  editEachGraph(*network.proto.mutable_graph(), [&](onnx::GraphProto& graph) {
    for (onnx::NodeProto& node : *graph.mutable_node()) {
      std::ranges::for_each(*node.mutable_input(), rename);
      std::ranges::for_each(*node.mutable_output(), rename);
    }
    for (auto& tensor : *graph.mutable_initializer()) rename(*tensor.mutable_name());
    for (auto& value : *graph.mutable_value_info()) rename(*value.mutable_name());
    for (auto& value : *graph.mutable_output()) rename(*value.mutable_name());
  });
  for (auto& [name, source] : std::exchange(network.sources, {})) {
    std::string own = name;
    rename(own);
    network.sources.emplace(own, std::move(source));
  }
}

class Float16Converter {
 public:
  Float16Converter(const Network& network, const std::unordered_set<std::string>& ports)
      : source_(network), result_(network), names_(network), ports_(ports) {
    for (auto& input : *result_.proto.mutable_graph()->mutable_input()) {
      if (!ports.contains(input.name())) continue;
      setElementType(input, ElementType::Float16);
      retyped_.insert(input.name());
    }
  }

  void assign(const Precisions& precisions) {
    for (const onnx::NodeProto* node : source_.nodes | std::views::reverse) {
      if (node->output().empty() || !source_.takesFloat16(*node)) continue;
      const auto given = precisions.byResult.find(node->output(0));
      if (given == precisions.byResult.end() ? followsReaders(*node) : given->second == Precision::Float16)
        inFloat16_.insert(node->output(0));
    }
  }

  Network convert(const std::function<bool(const std::string&)>& keepsName) && {
    onnx::GraphProto& main = *result_.proto.mutable_graph();
    convertNodes(main);
    std::unordered_map<std::string, std::string> renamed;
    for (onnx::ValueInfoProto& output : *main.mutable_output()) {
      const std::string name = output.name();
      if (!source_.isFloat32(name)) continue;
      const ElementType type = ports_.contains(name) ? ElementType::Float16 : ElementType::Float32;
      setElementType(output, type);
      std::string form = formOf(main, name, type);
      if (form == name) continue;
      const bool isTaken = renamed.contains(form) || source_.isModelOutput(form) ||
                           (source_.typeOf(form) != ElementType::Undefined && !source_.index.producer(form));
      if (isTaken) form = add(main, "Identity", form);
      output.set_name(form);
      renamed[form] = name;
      renamed[name] = names_.take(name + "_inner");
    }
    removeUnused(result_);
    const GraphIndex index(result_);
    for (const auto& [name, half] : constantHalves_) {
      if (keepsName(name) && index.uses(name).empty() && !index.isOutput(name) && !renamed.contains(name))
        renamed.try_emplace(half, name);
    }
    renameValues(result_, renamed);
    return std::move(result_);
  }

 private:
  bool readsFloat16(const GraphIndex::Use& use) const {
    // Codes pass the precision of a DequantizeLinear back to its QuantizeLinear.
    return !use.node->output().empty() && inFloat16_.contains(use.node->output(0)) &&
           (source_.inputFollows(*use.node, use.input) || isOp(*use.node, "DequantizeLinear"));
  }

  bool isOnlyReadInFloat16(const std::string& value) const {
    const std::vector<GraphIndex::Use> readers = source_.readersOf(value);
    return !readers.empty() && !source_.isModelOutput(value) &&
           std::ranges::all_of(readers, [&](const auto& use) { return readsFloat16(use); });
  }

  // The runtime folds constant arithmetic on the CPU, which has few float16 kernels.
  bool followsReaders(const onnx::NodeProto& node) const {
    const bool isFolded = source_.constants.contains(node.output(0)) && !traitsOf(node).rearranges &&
                          !isAnyOp(node, {"Cast", "Expand", "QuantizeLinear", "DequantizeLinear"});
    return !isFolded && isOnlyReadInFloat16(node.output(0));
  }

  // All the way to the Softmax, and so it can have the mask as it was.
  bool masksInFloat32(const onnx::NodeProto& node) const {
    if (inFloat16_.contains(node.output(0)) || source_.typeOf(node.output(0)) != ElementType::Float32)
      return false;
    return isOp(node, "Softmax") || isFusedAttention(node) ||
           std::ranges::all_of(source_.readersOf(node.output(0)),
                               [&](const auto& use) { return masksInFloat32(*use.node); });
  }

  std::string resolved(const std::string& value) const {
    const auto alias = aliases_.find(value);
    return alias == aliases_.end() ? value : alias->second;
  }

  ElementType typeNow(const std::string& value) const {
    return retyped_.contains(value) ? ElementType::Float16 : source_.typeOf(value);
  }

  std::string add(onnx::GraphProto& graph, const std::string& op, const std::string& input,
                  const char* suffix = "_copy") {
    return (*graph.add_node() = makeNode(op, {input}, names_.take(input + suffix))).output(0);
  }

  // Of a value that was float32.
  std::string formOf(onnx::GraphProto& graph, const std::string& value, ElementType type) {
    const bool wantsHalf = type == ElementType::Float16;
    auto& known = forms_.at(wantsHalf);
    if (const auto found = known.find(value); found != known.end()) return found->second;
    if (typeNow(value) == type) return value;
    std::string form;
    // A large constant that is read in both precisions is stored once.
    const onnx::TensorProto* constant = source_.index.constant(value);
    if (constant && (!isStub(*constant) || isOnlyReadInFloat16(value))) {
      form = names_.take(value + "_fp16");
      result_.assign(*result_.proto.mutable_graph()->add_initializer(), form,
                     saturatedHalves(source_.network.sourceOf(*constant)));
    } else {
      form = add(graph, "Cast", value, wantsHalf ? "_fp16" : "_fp32");
      setIntAttribute(*graph.mutable_node()->rbegin(), "to", static_cast<int64_t>(type));
      scoped_.emplace_back(wantsHalf, value);
    }
    return setForm(value, wantsHalf, form);
  }

  std::string setForm(const std::string& value, bool isHalf, const std::string& form) {
    if (isHalf && source_.constants.contains(value)) constantHalves_.emplace(value, form);
    return forms_.at(isHalf)[value] = form;
  }

  // It reads its input in whichever precision that has. Returns whether it changes anything.
  bool connectCast(onnx::NodeProto& cast) {
    const std::string& result = cast.output(0);
    const ElementType from = typeNow(cast.input(0));
    if (retyped_.contains(result)) setIntAttribute(cast, "to", onnx::TensorProto::FLOAT16);
    if (from == ElementType::Float16 && source_.isFloat32(result)) setForm(result, true, cast.input(0));
    if (from != ElementType::Float16 || source_.typeOf(result) != from || source_.index.isOutput(result))
      return true;
    aliases_[result] = cast.input(0);
    return false;
  }

  void convertNested(onnx::GraphProto& graph, bool inFloat16) {
    const size_t outer = scoped_.size();
    convertNodes(graph);
    const ElementType type = inFloat16 ? ElementType::Float16 : ElementType::Float32;
    for (onnx::ValueInfoProto& output : *graph.mutable_output()) {
      if (!source_.isFloat32(output.name())) continue;
      const size_t before = graph.node_size();
      std::string form = formOf(graph, output.name(), type);
      // A graph may put out only what it makes itself.
      if (form != output.name() && graph.node_size() == before) form = add(graph, "Identity", form);
      output.set_name(form);
      setElementType(output, type);
    }
    for (; scoped_.size() > outer; scoped_.pop_back())
      forms_.at(scoped_.back().first).erase(scoped_.back().second);
  }

  void convertNode(onnx::GraphProto& graph, onnx::NodeProto node) {
    if (isOp(node, "Cast") && source_.isFloat32(node.input(0)) && source_.isFloat32(node.output(0)) &&
        !source_.index.isOutput(node.output(0)) && !source_.constants.contains(node.output(0))) {
      aliases_[node.output(0)] = resolved(node.input(0));
      return;
    }
    const bool isHalf = !node.output().empty() && inFloat16_.contains(node.output(0));
    const bool readsAny = isAnyOp(node, {"Cast", "Shape", "Size"});
    const onnx::NodeProto* original =
        node.output().empty() ? nullptr : source_.index.producer(node.output(0));
    for (int i = 0; i < node.output_size(); ++i) {
      if (isHalf && source_.outputFollows(*original, i)) retyped_.insert(node.output(i));
    }
    for (int i = 0; i < node.input_size(); ++i) {
      const onnx::NodeProto* floor = source_.floorOf(node.input(i));
      const std::string value =
          resolved(floor && masksInFloat32(*original) ? floor->input(0) : node.input(i));
      const bool follows = readsAny ? retyped_.contains(value) : isHalf && source_.inputFollows(*original, i);
      const ElementType type = follows ? ElementType::Float16 : ElementType::Float32;
      node.set_input(i, source_.isFloat32(node.input(i)) ? formOf(graph, value, type) : value);
    }
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) convertNested(*attribute.mutable_g(), isHalf);
    }
    if (!isOp(node, "Cast") || connectCast(node)) *graph.add_node() = std::move(node);
  }

  void convertNodes(onnx::GraphProto& graph) {
    Nodes nodes;
    nodes.Swap(graph.mutable_node());
    for (onnx::NodeProto& node : nodes) convertNode(graph, std::move(node));
    for (onnx::ValueInfoProto& value : *graph.mutable_value_info()) {
      if (retyped_.contains(value.name())) setElementType(value, ElementType::Float16);
    }
  }

  FloatGraph source_;
  Network result_;
  FreshNames names_;
  const std::unordered_set<std::string>& ports_;
  std::unordered_set<std::string> inFloat16_;  // nodes, by their first output
  std::unordered_set<std::string> retyped_;    // values that were float32
  std::array<std::unordered_map<std::string, std::string>, 2>
      forms_;                                             // of a value, in float32 and in float16
  std::vector<std::pair<bool, std::string>> scoped_;      // those that end with the graph they are cast in
  std::unordered_map<std::string, std::string> aliases_;  // of casts that have become needless
  std::map<std::string, std::string> constantHalves_;
};

}  // namespace

Network computeInFloat16(const Network& network, const Precisions& precisions, const GraphIndex& prepared) {
  const std::unordered_set<std::string> ports;
  Float16Converter converter(network, ports);
  converter.assign(precisions);
  return std::move(converter).convert(
      [&](const std::string& value) { return prepared.constant(value) != nullptr; });
}

Network withFloat16Ports(const Network& network, const std::unordered_set<std::string>& ports) {
  return Float16Converter(network, ports).convert([](const std::string&) { return false; });
}

}  // namespace quantscope

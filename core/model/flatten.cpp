#include "core/model/flatten.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/model/functions.h"
#include "core/model/graph.h"
#include "core/model/limits.h"

namespace quantscope {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

class NamePool {
 public:
  // Keeps a name from being made up, so that its owner can still take it.
  void reserve(const std::string& name) { reserved_.insert(name); }

  std::string take(const std::string& wanted) {
    const auto [entry, isNew] = taken_.try_emplace(wanted, 1);
    int& number = entry->second;
    std::string name = wanted;
    for (bool found = isNew; !found;) {
      name = fmt::format("{}_{}", wanted, ++number);
      found = !reserved_.contains(name) && taken_.try_emplace(name, 1).second;
    }
    return name;
  }

 private:
  std::unordered_set<std::string> reserved_;
  std::unordered_map<std::string, int> taken_;  // with the last suffix tried
};

struct Scope;

// An attribute, and the scope in which a graph that it holds was written.
struct Argument {
  const onnx::AttributeProto* attribute = nullptr;
  const Scope* scope = nullptr;
};

// The names that one graph, or one call of a function, defines.
struct Scope {
  const Scope* outer = nullptr;
  std::string path;        // as in LayerId
  std::string nodePrefix;  // names the calls that lead here
  bool isInFunction = false;
  std::unordered_map<std::string, std::string> values;  // stored name to new name
  std::unordered_map<std::string, Argument> arguments;

  const std::string* find(const std::string& name) const {
    const auto found = values.find(name);
    if (found != values.end()) return &found->second;
    return outer ? outer->find(name) : nullptr;
  }

  std::string read(const std::string& name) const {
    if (name.empty()) return name;
    if (const std::string* found = find(name)) return *found;
    throw InputError(
        fmt::format("It needs the value \"{}\", which is missing: no input, initializer or node defines it. "
                    "Export the model again.",
                    printable(name)));
  }

  void define(const std::string& name, const std::string& newName) {
    if (values.try_emplace(name, newName).second) return;
    throw InputError(fmt::format("The value \"{}\" is defined twice in one graph. Export the model again.",
                                 printable(name)));
  }

  // Empty if the attribute refers to an argument that the call leaves out.
  Argument resolve(const onnx::AttributeProto& attribute) const {
    if (attribute.ref_attr_name().empty()) return {&attribute, this};
    const auto found = arguments.find(attribute.ref_attr_name());
    if (found != arguments.end()) return found->second;
    return outer ? outer->resolve(attribute) : Argument();
  }
};

// The graph being written.
struct Target {
  onnx::GraphProto& graph;
  int graphDepth = 0;
  NamePool nodeNames;
};

bool isConstant(const onnx::NodeProto& node) {
  return isOp(node, "Constant") && node.output_size() == 1 && !node.output(0).empty();
}

// The tensor of a Constant that holds anything but a sparse one.
onnx::TensorProto tensorIn(const onnx::AttributeProto& attribute) {
  if (attribute.has_t()) return attribute.t();
  onnx::TensorProto tensor;
  using onnx::AttributeProto;
  const AttributeProto::AttributeType kind = attribute.type();
  const auto fill = [&](auto type, auto& field, const auto& list, const auto& single) {
    tensor.set_data_type(type);
    if (kind == AttributeProto::FLOATS || kind == AttributeProto::INTS || kind == AttributeProto::STRINGS) {
      tensor.add_dims(list.size());
      field = list;
    } else {
      *field.Add() = single;
    }
  };
  if (kind == AttributeProto::FLOAT || kind == AttributeProto::FLOATS) {
    fill(onnx::TensorProto::FLOAT, *tensor.mutable_float_data(), attribute.floats(), attribute.f());
  } else if (kind == AttributeProto::INT || kind == AttributeProto::INTS) {
    fill(onnx::TensorProto::INT64, *tensor.mutable_int64_data(), attribute.ints(), attribute.i());
  } else if (kind == AttributeProto::STRING || kind == AttributeProto::STRINGS) {
    fill(onnx::TensorProto::STRING, *tensor.mutable_string_data(), attribute.strings(), attribute.s());
  }
  return tensor;
}

class Flattener {
 public:
  Flattener(const onnx::ModelProto& stored, TensorStore& store, const Progress& progress)
      : stored_(stored), functions_(stored), store_(store), progress_(progress) {}

  Flattened run() {
    forEachGraph(stored_.graph(), [&](const onnx::GraphProto& graph) {
      for (const auto& input : graph.input()) names_.reserve(input.name());
      for (const auto& tensor : graph.initializer()) names_.reserve(tensor.name());
      for (const auto& node : graph.node()) {
        for (const std::string& output : node.output()) names_.reserve(output);
      }
    });
    copyGraph(stored_.graph(), Scope(), mainGraph(), 0);
    return std::move(result_);
  }

 private:
  onnx::GraphProto& mainGraph() { return *result_.network.proto.mutable_graph(); }

  // A graph passed as an argument can be copied more often than Functions foresees.
  void spend(size_t bytes, int nodes = 0) {
    bytes_ += static_cast<int64_t>(bytes);
    nodes_ += nodes;
    if (bytes_ > limits::kStructureBytes || nodes_ > limits::kNodes) failAsTooManyNodes();
    progress_.throwIfStopped();
  }

  void fill(onnx::TensorProto& initializer, const std::string& name, onnx::TensorProto stored) {
    const std::string storedName = initializer.name();
    initializer = std::move(stored);
    initializer.set_name(storedName);  // for messages
    const bool isOnDisk = TensorStore::isOnDisk(initializer);
    if (initializer.data_type() == onnx::TensorProto::STRING && !isOnDisk) {
      checkedShape(initializer);
    } else if (const TensorSource source = store_.sourceOf(initializer);
               isOnDisk || source.byteSize() >= Network::kInlineBytes) {
      result_.network.assign(initializer, name, source);
    }
    initializer.set_name(name);
  }

  void fill(onnx::TensorProto& initializer, const std::string& name, onnx::SparseTensorProto stored) {
    stored.mutable_values()->set_name(initializer.name());
    result_.network.assign(initializer, name, store_.denseSourceOf(stored));
  }

  void fill(onnx::TensorProto& initializer, const std::string& name, const onnx::AttributeProto& stored) {
    if (stored.has_sparse_tensor()) {
      fill(initializer, name, stored.sparse_tensor());
    } else {
      fill(initializer, name, tensorIn(stored));
    }
  }

  // Every call of a function shares one copy of its tensors, which the main graph holds.
  template <class Stored>
  void defineTensor(const std::string& name, const Stored& stored, Scope& scope, onnx::GraphProto& graph) {
    std::string& newName = tensors_[&stored];
    if (newName.empty()) {
      if (name.empty()) throw InputError("One of its initializers has no name. Export the model again.");
      newName = names_.take(name);
      onnx::TensorProto& initializer = *(scope.isInFunction ? mainGraph() : graph).add_initializer();
      initializer.set_name(name);
      fill(initializer, newName, stored);
      LayerId id{name, scope.path};
      if (!ids_.insert(id).second) id.graph += fmt::format(" ({})", tensors_.size());
      result_.origins[newName] = std::move(id);
    }
    scope.define(name, newName);
  }

  // `wanted` has the names that a call gives to its function's outputs.
  void defineOutputs(const Nodes& nodes, Scope& scope, onnx::GraphProto& graph,
                     const std::unordered_map<std::string, std::string>& wanted = {}) {
    for (const auto& node : nodes) {
      spend(0, 1);
      if (isConstant(node)) {
        defineTensor(node.output(0), valueOf(node, scope), scope, graph);
        continue;
      }
      for (const std::string& output : node.output()) {
        if (output.empty()) continue;
        const auto found = wanted.find(output);
        scope.define(output, found == wanted.end() ? names_.take(output) : found->second);
      }
    }
  }

  static const onnx::AttributeProto& valueOf(const onnx::NodeProto& constant, const Scope& scope) {
    for (const auto& attribute : constant.attribute()) {
      if (const auto* value = scope.resolve(attribute).attribute) return *value;
    }
    throw InputError(fmt::format("The constant \"{}\" has no value. Export the model again.",
                                 printable(constant.output(0))));
  }

  void copyGraph(const onnx::GraphProto& from, Scope scope, onnx::GraphProto& to, int depth) {
    if (depth > limits::kGraphDepth) {
      throw InputError(
          fmt::format("Its graphs are nested beyond the limit of {} levels.", limits::kGraphDepth));
    }
    to.set_name(from.name().empty() ? "graph" : from.name());
    if (from.has_doc_string()) to.set_doc_string(from.doc_string());
    *to.mutable_metadata_props() = from.metadata_props();
    if (depth == 0) *to.mutable_quantization_annotation() = from.quantization_annotation();
    spend(to.ByteSizeLong());

    for (const auto& tensor : from.initializer()) defineTensor(tensor.name(), tensor, scope, to);
    for (const auto& sparse : from.sparse_initializer())
      defineTensor(sparse.values().name(), sparse, scope, to);
    copyInputs(from, scope, to, depth > 0);
    defineOutputs(from.node(), scope, to);
    Target target{to, depth};
    copyNodes(from.node(), scope, target);
    copyOutputs(from, scope, to, depth > 0);
    for (const auto& info : from.value_info()) {
      const std::string* name = scope.find(info.name());
      if (name && !result_.origins.contains(*name)) declare(*to.add_value_info(), info, *name);
    }
  }

  void declare(onnx::ValueInfoProto& to, const onnx::ValueInfoProto& from, const std::string& name) {
    if (from.name().empty() || name.empty())
      throw InputError("One of its inputs or outputs has no name. Export the model again.");
    spend(from.ByteSizeLong());
    to = from;
    to.set_name(name);
  }

  // IR 3 lists every initializer as an input, and some exporters still do, without meaning a default.
  void copyInputs(const onnx::GraphProto& from, Scope& scope, onnx::GraphProto& to, bool isNested) {
    const auto hasTensor = [&](const auto& input) { return scope.values.contains(input.name()); };
    const bool keepsDefaults = stored_.ir_version() >= 4 && !isNested &&
                               std::ranges::count_if(from.input(), hasTensor) < std::ssize(scope.values);
    std::unordered_set<std::string> seen;
    for (const auto& input : from.input()) {
      const bool isDefault = seen.insert(input.name()).second && hasTensor(input);
      if (!isDefault) scope.define(input.name(), names_.take(input.name()));
      if (!isDefault || keepsDefaults) declare(*to.add_input(), input, scope.read(input.name()));
    }
  }

  // Runtimes and onnx's inference want a nested graph's outputs to be its own inputs or results.
  void copyOutputs(const onnx::GraphProto& from, const Scope& scope, onnx::GraphProto& to, bool isNested) {
    for (const auto& output : from.output()) {
      std::string name = scope.read(output.name());
      if (isNested && (!scope.values.contains(output.name()) || result_.origins.contains(name))) {
        name = (*to.add_node() = makeNode("Identity", {name}, names_.take(name))).output(0);
      }
      declare(*to.add_output(), output, name);
    }
  }

  void copyNodes(const Nodes& nodes, const Scope& scope, Target& target) {
    for (const auto& node : nodes) {
      if (const auto* function = functions_.calledBy(node)) {
        inlineCall(node, *function, scope, target);
      } else if (!isConstant(node)) {
        copyNode(node, scope, target);
      }
    }
  }

  void copyNode(const onnx::NodeProto& from, const Scope& scope, Target& target) {
    const std::string label =
        from.name().empty() ? fmt::format("{}_{}", from.op_type(), target.graph.node_size()) : from.name();
    onnx::NodeProto& to = *target.graph.add_node();
    to.set_op_type(from.op_type());
    if (!from.domain().empty() && from.domain() != "ai.onnx") to.set_domain(from.domain());
    if (!from.name().empty()) to.set_name(target.nodeNames.take(scope.nodePrefix + from.name()));
    if (from.has_doc_string()) to.set_doc_string(from.doc_string());
    if (from.has_overload()) to.set_overload(from.overload());
    *to.mutable_metadata_props() = from.metadata_props();
    *to.mutable_device_configurations() = from.device_configurations();
    for (const std::string& input : from.input()) to.add_input(scope.read(input));
    for (const std::string& output : from.output()) to.add_output(scope.read(output));
    spend(to.ByteSizeLong());
    for (const auto& attribute : from.attribute()) {
      const Argument argument = scope.resolve(attribute);
      if (!argument.attribute) continue;
      const std::string path =
          fmt::format("{}{}{}/{}", scope.path, scope.path.empty() ? "" : "/", label, attribute.name());
      copyAttribute(argument, path, *to.add_attribute(), target.graphDepth);
      to.mutable_attribute()->rbegin()->set_name(attribute.name());
    }
  }

  void copyAttribute(const Argument& from, const std::string& path, onnx::AttributeProto& to, int depth) {
    const auto copyNested = [&](const onnx::GraphProto& graph, onnx::GraphProto& copy) {
      copyGraph(graph, {from.scope, path, from.scope->nodePrefix, callDepth_ > 0}, copy, depth + 1);
    };
    if (from.attribute->has_g()) {
      to.set_type(onnx::AttributeProto::GRAPH);
      copyNested(from.attribute->g(), *to.mutable_g());
    } else if (from.attribute->graphs_size() > 0) {
      to.set_type(onnx::AttributeProto::GRAPHS);
      for (const auto& graph : from.attribute->graphs()) copyNested(graph, *to.add_graphs());
    } else {
      to = *from.attribute;
      spend(to.ByteSizeLong());
      loadTensors(to);
    }
  }

  // Only initializers can stay on disk.
  void loadTensors(onnx::AttributeProto& attribute) {
    const auto load = [&](onnx::TensorProto& tensor) {
      if (!TensorStore::isOnDisk(tensor)) return;
      const TensorSource source = store_.sourceOf(tensor);
      spend(source.byteSize());
      storeInline(tensor, source.read());
    };
    const auto loadSparse = [&](onnx::SparseTensorProto& sparse) {
      load(*sparse.mutable_values());
      load(*sparse.mutable_indices());
    };
    if (attribute.has_t()) load(*attribute.mutable_t());
    if (attribute.has_sparse_tensor()) loadSparse(*attribute.mutable_sparse_tensor());
    std::ranges::for_each(*attribute.mutable_tensors(), load);
    std::ranges::for_each(*attribute.mutable_sparse_tensors(), loadSparse);
  }

  void inlineCall(const onnx::NodeProto& call, const onnx::FunctionProto& function, const Scope& caller,
                  Target& target) {
    if (++callDepth_ > limits::kCallDepth) failAsCalledTooDeeply();
    if (call.input_size() > function.input_size() || call.output_size() > function.output_size()) {
      throw InputError(
          fmt::format("A call of the function \"{}\" has more inputs or outputs than the function has.",
                      printable(function.name())));
    }
    const Scope nowhere;
    Scope scope{.path = function.name(),
                .nodePrefix = caller.nodePrefix + (call.name().empty() ? function.name() : call.name()) + "/",
                .isInFunction = true};
    for (const auto& fallback : function.attribute_proto())
      scope.arguments[fallback.name()] = {&fallback, &nowhere};
    for (const auto& attribute : call.attribute()) {
      if (const Argument argument = caller.resolve(attribute); argument.attribute)
        scope.arguments[attribute.name()] = argument;
    }
    for (int i = 0; i < function.input_size(); ++i) {
      scope.define(function.input(i), hasInput(call, i) ? caller.read(call.input(i)) : "");
    }
    std::unordered_map<std::string, std::string> wanted;
    for (int i = 0; i < call.output_size(); ++i) {
      if (!call.output(i).empty()) wanted.try_emplace(function.output(i), caller.read(call.output(i)));
    }
    defineOutputs(function.node(), scope, target.graph, wanted);
    copyNodes(function.node(), scope, target);
    for (int i = 0; i < call.output_size(); ++i) {
      const std::string made = scope.read(function.output(i));
      const std::string name = caller.read(call.output(i));
      if (!name.empty() && made != name) *target.graph.add_node() = makeNode("Identity", {made}, name);
    }
    --callDepth_;
  }

  const onnx::ModelProto& stored_;
  Functions functions_;
  TensorStore& store_;
  const Progress& progress_;
  Flattened result_;
  NamePool names_;
  std::unordered_map<const void*, std::string> tensors_;  // by the stored message
  std::set<LayerId> ids_;
  int callDepth_ = 0;
  int64_t nodes_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace

Flattened flatten(const onnx::ModelProto& stored, TensorStore& store, const Progress& progress) {
  return Flattener(stored, store, progress).run();
}

}  // namespace quantscope

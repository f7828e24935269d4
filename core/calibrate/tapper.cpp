#include "core/calibrate/tapper.h"

#include <algorithm>
#include <map>

#include "core/formats/convert.h"

namespace quantscope {
namespace {

// Brings nested values out as flat float32 vectors: an If yields an empty one from its other branch, and a
// Loop carries what its passes have made so far.
class Exposer {
 public:
  using Exposed = std::map<std::string, std::string>;  // from the value to its vector

  Exposer(Network& network, const std::unordered_map<std::string, int64_t>& wanted)
      : network_(network), names_(network), wanted_(wanted) {
    empty_ = constant(Tensor(ElementType::Float32, {0}));
    flat_ = constant(Tensor::of(ElementType::Int64, {1}, std::vector<int64_t>{-1}));
  }

  Exposed fromNestedIn(onnx::GraphProto& graph) {
    Exposed exposed;
    for (onnx::NodeProto& node : *graph.mutable_node()) {
      if (isOp(node, "If")) fromBranches(node, exposed);
      if (isOp(node, "Loop")) fromBody(node, exposed);
    }
    return exposed;
  }

 private:
  std::string constant(const Tensor& tensor) {
    std::string name = names_.take("tap_constant");
    network_.assign(*network_.proto.mutable_graph()->add_initializer(), name, TensorSource::of(tensor));
    return name;
  }

  onnx::NodeProto& add(onnx::GraphProto& graph, const std::string& op,
                       const std::vector<std::string>& inputs) {
    return *graph.add_node() = makeNode(op, inputs, names_.take("tap" + std::to_string(made_++)));
  }

  static void declare(onnx::ValueInfoProto& port, const std::string& name) {
    port.set_name(name);
    port.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
  }

  template <class List>
  static void moveLastTo(List& list, int place) {
    for (int i = list.size() - 1; i > place; --i) list.SwapElements(i, i - 1);
  }

  Exposed from(onnx::GraphProto& graph) {
    std::vector<std::string> own;
    for (const auto& input : graph.input()) own.push_back(input.name());
    for (const auto& node : graph.node()) own.insert(own.end(), node.output().begin(), node.output().end());
    Exposed exposed = fromNestedIn(graph);
    for (const std::string& value : own) {
      if (!wanted_.contains(value)) continue;
      onnx::NodeProto& cast = add(graph, "Cast", {value});
      setIntAttribute(cast, "to", onnx::TensorProto::FLOAT);
      exposed[value] = add(graph, "Reshape", {cast.output(0), flat_}).output(0);
    }
    return exposed;
  }

  void fromBranches(onnx::NodeProto& node, Exposed& exposed) {
    for (onnx::AttributeProto& branch : *node.mutable_attribute()) {
      for (const auto& [value, vector] : from(*branch.mutable_g())) {
        for (onnx::AttributeProto& each : *node.mutable_attribute()) {
          onnx::GraphProto& graph = *each.mutable_g();
          declare(*graph.add_output(),
                  &each == &branch ? vector : add(graph, "Identity", {empty_}).output(0));
        }
        node.add_output(exposed[value] = names_.take(vector + "_out"));
      }
    }
  }

  void fromBody(onnx::NodeProto& node, Exposed& exposed) {
    onnx::GraphProto& body = *node.mutable_attribute(0)->mutable_g();
    for (const auto& [value, vector] : from(body)) {
      while (node.input_size() < 2) node.add_input();
      const int carried = node.input_size() - 2;
      node.add_input(empty_);
      const std::string earlier = names_.take(vector + "_earlier");
      declare(*body.add_input(), earlier);
      onnx::NodeProto& joined = add(body, "Concat", {earlier, vector});
      setIntAttribute(joined, "axis", 0);
      declare(*body.add_output(), joined.output(0));
      moveLastTo(*body.mutable_output(), carried + 1);
      node.add_output(exposed[value] = names_.take(vector + "_out"));
      moveLastTo(*node.mutable_output(), carried);
    }
  }

  Network& network_;
  FreshNames names_;
  const std::unordered_map<std::string, int64_t>& wanted_;
  std::string empty_;
  std::string flat_;
  int made_ = 0;
};

}  // namespace

void tapFloatModel(const Runner& runner, const PreparedModel& model, std::vector<std::string> values,
                   const Subset& subset, Observer observer, RunOptions options, const Progress& progress) {
  std::unordered_map<std::string, int64_t> widths;  // of the nested values
  for (const PreparedLayer& layer : model.layers) {
    for (const Product& product : layer.products) {
      if (product.nested && std::ranges::count(values, product.input()) > 0)
        widths[product.input()] = layer.layout.outer * layer.layout.inner;
    }
  }
  std::unordered_map<std::string, std::string> nested;  // by the name in the main graph
  const auto exposed = widths.empty() ? nullptr : std::make_shared<Network>(*model.network);
  if (exposed) {
    for (const auto& [value, vector] :
         Exposer(*exposed, widths).fromNestedIn(*exposed->proto.mutable_graph())) {
      nested[values.emplace_back(vector)] = value;
      if (options.taps.contains(value)) options.taps.insert(vector);
    }
  }
  observer.onTap = [&, onTap = observer.onTap](int64_t place, const std::string& name, const Tensor& tensor) {
    if (const auto inner = nested.find(name); inner == nested.end()) {
      onTap(place, name, tensor.type() == ElementType::Float16 ? toFloat32(tensor) : tensor);
    } else if (const int64_t width = widths.at(inner->second); tensor.size() > 0) {
      onTap(place, inner->second, tensor.reshaped({tensor.size() / width, width}));
    }
  };
  runner.run({exposed ? exposed : model.network, model.cuts, Optimization::Faithful, values}, subset,
             observer, options, progress);
}

}  // namespace quantscope

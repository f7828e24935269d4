#include "core/gradient/backward_graph.h"

#include "core/base/error.h"
#include "core/model/operator_traits.h"
#include "core/runtime/session.h"

namespace quantscope {
namespace {

// Its results do not change while its inputs change a little.
bool isPiecewiseConstant(const onnx::NodeProto& node) {
  return traitsOf(node).yieldsBooleans || traitsOf(node).draws ||
         isAnyOp(node, {"Shape", "Size", "ConstantOfShape", "EyeLike", "Range", "IsNaN", "IsInf", "Floor",
                        "Ceil", "Round"}) ||
         isAnyOp(node, {"Sign", "ArgMax", "ArgMin", "Hardmax", "NonZero", "NonMaxSuppression", "OneHot"});
}

bool holdsIndices(const Tensor& tensor) {
  using enum ElementType;
  return tensor.type() == Int64 || tensor.type() == Int32 || tensor.type() == Bool || tensor.type() == String;
}

class Differentiator {
 public:
  Differentiator(const Network& forward, const Example& example,
                 const std::unordered_set<std::string>& active, BackwardFront& front)
      : network_(forward), graph_(network_, "@backward"), example_(example), active_(active), front_(front) {
    network_.proto.mutable_graph()->clear_output();
    for (const onnx::ValueInfoProto& input : forward.proto.graph().input()) outputs_.insert(input.name());
    for (auto value = front.carried.begin(); value != front.carried.end();) {
      if (!example.contains(*value)) {
        ++value;
        continue;
      }
      onnx::ValueInfoProto& port = *network_.proto.mutable_graph()->add_input();
      port.set_name(incomingGradientOf(*value));
      port.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
      gradients_.emplace(*value, graph_[port.name()]);
      value = front.carried.erase(value);
    }
  }

  void passBack(const onnx::NodeProto& node, const std::multimap<std::string, const GradientTap*>& edges) {
    std::vector<std::optional<Term>> gradients;
    bool isLost = false;
    for (const std::string& output : node.output()) {
      gradients.push_back(gradients_.contains(output) ? std::optional(gradients_.at(output)) : std::nullopt);
      isLost = isLost || front_.lost.contains(output);
    }
    if (!isLost && std::ranges::any_of(gradients, &std::optional<Term>::has_value)) {
      try {
        applyRule(node, gradients, edges);
      } catch (const Error&) {
        front_.obstacles.insert(node.op_type());
        isLost = true;
      }
    }
    if (!isLost) return;
    for (const std::string& value : valuesReadBy(node)) {
      if (needsGradient(value)) front_.lost.insert(value);
    }
  }

  Network finish(const Network& forward, std::span<const GradientTap> taps) {
    for (const GradientTap& tap : taps) {
      if (tap.input == GradientTap::kWhole && gradients_.contains(tap.of)) yield(tap, gradients_.at(tap.of));
    }
    for (const onnx::ValueInfoProto& input : forward.proto.graph().input()) {
      if (!gradients_.contains(input.name())) continue;
      yield({input.name()}, gradients_.at(input.name()));
      front_.carried.insert(input.name());
    }
    removeUnused(network_);
    return std::move(network_);
  }

 private:
  bool needsGradient(const std::string& value) const {
    return active_.contains(value) && !(example_.contains(value) && holdsIndices(example_.at(value)));
  }

  void applyRule(const onnx::NodeProto& node, std::span<const std::optional<Term>> gradients,
                 const std::multimap<std::string, const GradientTap*>& edges) {
    requireForm(std::ranges::none_of(node.attribute(), &onnx::AttributeProto::has_g));
    const auto gradientOf = [&](int input) { return gradientBy({graph_, example_, node, gradients, input}); };
    for (int input = 0; input < node.input_size(); ++input) {
      if (!needsGradient(node.input(input))) continue;
      const Term gradient = gradientOf(input);
      const auto [sum, isFirst] = gradients_.emplace(node.input(input), gradient);
      if (!isFirst) sum->second = sum->second + gradient;
    }
    for (auto [edge, end] = edges.equal_range(node.output(0)); edge != end; ++edge)
      yield(*edge->second, gradientOf(edge->second->input));
  }

  void yield(const GradientTap& tap, const Term& gradient) {
    if (addOutput(tap.name())) graph_.define(tap.name(), gradient);
    if (!tap.beside.empty()) addOutput(tap.beside);
  }

  bool addOutput(const std::string& name) {
    const bool isNew = outputs_.insert(name).second;
    if (isNew) network_.proto.mutable_graph()->add_output()->set_name(name);
    return isNew;
  }

  Network network_;
  GraphBuilder graph_;
  const Example& example_;
  const std::unordered_set<std::string>& active_;
  BackwardFront& front_;
  std::unordered_map<std::string, Term> gradients_;
  std::unordered_set<std::string> outputs_;  // and the inputs, which the caller has
};

}  // namespace

std::string GradientTap::name() const {
  return of + "@gradient" + (input == kWhole ? "" : std::to_string(input));
}

std::string incomingGradientOf(const std::string& value) {
  return value + "@incoming";
}

std::unordered_set<std::string> activeValues(const Network& network,
                                             std::unordered_set<std::string> sources) {
  for (const onnx::NodeProto& node : network.proto.graph().node()) {
    const auto isActive = [&](const std::string& value) { return sources.contains(value); };
    if (!isPiecewiseConstant(node) && std::ranges::any_of(valuesReadBy(node), isActive))
      sources.insert(node.output().begin(), node.output().end());
  }
  sources.erase("");
  return sources;
}

Example exampleOf(const Network& forward, const Feed& feed, const Progress& progress) {
  constexpr int64_t kMostKeptValues = 64;
  const auto shortened = [](const Tensor& tensor) {
    return tensor.size() <= kMostKeptValues ? tensor : Tensor(tensor.type(), tensor.shape(), nullptr);
  };
  Example example;
  Network telling = forward;
  onnx::GraphProto& graph = *telling.proto.mutable_graph();
  graph.clear_output();
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& output : node.output()) {
      if (!output.empty()) graph.add_output()->set_name(output);
    }
  }
  const Tensors values = Session(telling, Optimization::Off, progress).run(feed, progress);
  for (int i = 0; i < graph.output_size(); ++i) example[graph.output(i).name()] = shortened(values[i]);
  for (const onnx::ValueInfoProto& input : graph.input())
    example[input.name()] = shortened(feed.at(input.name()));
  for (const onnx::TensorProto& initializer : graph.initializer()) {
    const auto type = static_cast<ElementType>(initializer.data_type());
    const Shape shape = checkedShape(initializer);
    const bool isShort = elementCount(shape) <= kMostKeptValues && type != ElementType::String;
    example[initializer.name()] =
        isShort ? forward.sourceOf(initializer).read() : Tensor(type, shape, nullptr);
  }
  return example;
}

Network backwardGraph(const Network& forward, const Example& example,
                      const std::unordered_set<std::string>& active, std::span<const GradientTap> taps,
                      BackwardFront& front) {
  std::multimap<std::string, const GradientTap*> edges;
  for (const GradientTap& tap : taps) {
    if (tap.input != GradientTap::kWhole) edges.emplace(tap.of, &tap);
  }
  Differentiator differentiator(forward, example, active, front);
  for (const onnx::NodeProto& node : std::views::reverse(forward.proto.graph().node()))
    differentiator.passBack(node, edges);
  return differentiator.finish(forward, taps);
}

}  // namespace quantscope

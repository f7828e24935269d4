#include "core/runtime/fixed_draws.h"

#include <cmath>
#include <random>

#include "core/model/graph.h"
#include "core/model/operator_traits.h"

namespace quantscope {
namespace {

// Draws repeat after this prime, which shares no factor with a usual shape.
constexpr int64_t kPeriod = 65521;
constexpr int64_t kMostPicks = 64;

bool isRandom(const onnx::NodeProto& node) {
  return traitsOf(node).draws && intAttribute(node, "sample_size", 1) <= kMostPicks;
}

std::vector<float> drawsFor(const onnx::NodeProto& node, const std::string& name) {
  std::mt19937_64 engine(fingerprint(name));
  std::vector<float> draws(kPeriod);
  const auto fill = [&](auto distribution) {
    std::ranges::generate(draws, [&] { return distribution(engine); });
  };
  if (node.op_type().starts_with("RandomNormal")) {
    fill(std::normal_distribution<float>());
    for (float& draw : draws)
      draw = floatAttribute(node, "mean", 0) + floatAttribute(node, "scale", 1) * draw;
  } else if (isOp(node, "Multinomial")) {
    fill(std::extreme_value_distribution<float>());  // the argmax of logits plus these follows their softmax
  } else {
    fill(std::uniform_real_distribution<float>());
    const float low = floatAttribute(node, "low", 0);
    for (float& draw : draws) draw = low + (floatAttribute(node, "high", 1) - low) * draw;
  }
  return draws;
}

// Writes the nodes that stand in for one.
class Replacement {
 public:
  Replacement(const onnx::NodeProto& node, onnx::GraphProto& graph, int opset)
      : node_(node), graph_(graph), opset_(opset) {}

  void write() {
    const std::vector<int64_t> fixed = intsAttribute(node_, "shape");
    const std::string shape = hasInput(node_, 0) ? add("Shape", {node_.input(0)}) : integers(fixed);
    std::string result;
    if (isOp(node_, "Multinomial")) {
      result = picks(shape);
    } else if (isOp(node_, "Bernoulli")) {
      result = add("Less", {draws(shape), cast(node_.input(0), onnx::TensorProto::FLOAT)});
    } else {
      result = draws(shape);
    }
    constexpr int kFirstWithCastLike = 15;
    if (isOp(node_, "Multinomial")) {
      cast(result, intAttribute(node_, "dtype", onnx::TensorProto::INT32));
    } else if (!findAttribute(node_, "dtype") && hasInput(node_, 0) && opset_ >= kFirstWithCastLike) {
      add("CastLike", {result, node_.input(0)});
    } else {
      cast(result, intAttribute(node_, "dtype", onnx::TensorProto::FLOAT));
    }
    last().set_output(0, node_.output(0));
  }

 private:
  std::string picks(const std::string& shape) {
    std::vector<std::string> columns;
    const std::string logits = cast(node_.input(0), onnx::TensorProto::FLOAT);
    for (int64_t i = 0; i < intAttribute(node_, "sample_size", 1); ++i) {
      columns.push_back(add("ArgMax", {add("Add", {logits, draws(shape)})}));
      setIntAttribute(last(), "axis", 1);
    }
    std::string joined = add("Concat", columns);
    setIntAttribute(last(), "axis", 1);
    return joined;
  }

  std::string draws(const std::string& shape) {
    const std::string table =
        constant(Tensor::of(ElementType::Float32, {kPeriod}, drawsFor(node_, nextName())));
    const std::string count = add("ReduceProd", {shape});
    const std::string repeats = add("Add", {add("Div", {count, integers({kPeriod})}), integers({2})});
    const std::string enough = add("Tile", {table, repeats});
    return add("Reshape", {add(opset_ >= 10 ? "Slice" : "DynamicSlice",
                               {enough, kDrawStart, add("Add", {count, kDrawStart})}),
                           shape});
  }

  std::string cast(const std::string& value, int64_t type) {
    std::string result = add("Cast", {value});
    setIntAttribute(last(), "to", type);
    return result;
  }

  std::string integers(const std::vector<int64_t>& values) {
    return constant(Tensor::of(ElementType::Int64, {std::ssize(values)}, values));
  }

  std::string constant(const Tensor& tensor) {
    onnx::TensorProto& initializer = *graph_.add_initializer();
    initializer.set_name(nextName());
    storeInline(initializer, tensor);
    return initializer.name();
  }

  std::string add(const std::string& op, const std::vector<std::string>& inputs) {
    return (*graph_.add_node() = makeNode(op, inputs, nextName())).output(0);
  }

  onnx::NodeProto& last() { return *graph_.mutable_node()->rbegin(); }
  std::string nextName() { return node_.output(0) + "/fixed_draw_" + std::to_string(made_++); }

  const onnx::NodeProto& node_;
  onnx::GraphProto& graph_;
  int opset_;
  int made_ = 0;
};

}  // namespace

bool drawsAtRandom(const Network& network) {
  bool found = false;
  forEachGraph(network.proto.graph(), [&](const onnx::GraphProto& graph) {
    found = found || std::ranges::any_of(graph.node(), isRandom);
  });
  return found;
}

Tensor drawStartFor(int64_t sample) {
  return Tensor::of<int64_t>(ElementType::Int64, {1}, {static_cast<int64_t>(fingerprint(sample) % kPeriod)});
}

void fixDraws(onnx::ModelProto& model, int opset) {
  onnx::ValueInfoProto& start = *model.mutable_graph()->add_input();
  start.set_name(kDrawStart);
  start.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::INT64);
  editEachGraph(*model.mutable_graph(), [&](onnx::GraphProto& graph) {
    if (std::ranges::none_of(graph.node(), isRandom)) return;
    google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
    nodes.Swap(graph.mutable_node());
    for (onnx::NodeProto& node : nodes) {
      if (isRandom(node)) {
        Replacement(node, graph, opset).write();
      } else {
        *graph.add_node() = std::move(node);
      }
    }
  });
}

}  // namespace quantscope

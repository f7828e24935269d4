#include "core/precision/emulation.h"

#include "core/precision/float_graph.h"
#include "core/prepare/fold.h"

namespace quantscope {
namespace {

// Adds the roundings as casts, which widening turns to float32 like all others, and then restores them.
class Emulator {
 public:
  Emulator(const Network& network, bool sumsInFloat16)
      : source_(network), result_(network), names_(network), sumsInFloat16_(sumsInFloat16) {}

  Network emulate() && {
    editEachGraph(*result_.proto.mutable_graph(), [&](onnx::GraphProto& graph) {
      google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
      nodes.Swap(graph.mutable_node());
      graph_ = &graph;
      for (onnx::NodeProto& node : nodes) append(std::move(node));
    });
    Network widened = widenHalves(std::move(result_));
    editEachGraph(*widened.proto.mutable_graph(), [&](onnx::GraphProto& graph) {
      for (onnx::NodeProto& node : *graph.mutable_node()) {
        if (isOp(node, "Cast") && halves_.contains(node.output(0)))
          setIntAttribute(node, "to", onnx::TensorProto::FLOAT16);
      }
    });
    return widened;
  }

 private:
  void append(onnx::NodeProto node) {
    onnx::NodeProto& added = *graph_->add_node() = std::move(node);
    if (onlyMovesValues(added)) return;
    for (std::string& output : *added.mutable_output()) {
      if (source_.typeOf(output) != ElementType::Float16) continue;
      topic_ = output;
      const std::string exact = output = freshName();
      rounded(sumsInFloat16_ ? summedInFloat16(added, exact) : exact);
      graph_->mutable_node()->rbegin()->set_output(0, topic_);
    }
  }

  std::string summedInFloat16(const onnx::NodeProto& node, const std::string& exact) {
    if (isOp(node, "ReduceL2")) return add("Sqrt", {rounded(add("Mul", {exact, exact}))});
    if (takesMeans(node)) {
      const std::string count =
          isOp(node, "AveragePool")
              ? number(static_cast<double>(elementCount(intsAttribute(node, "kernel_shape"))))
              : add("Div", {sizeOf(node.input(0)), sizeOf(exact)});
      return add("Div", {rounded(add("Mul", {exact, count})), count});
    }
    if (isAnyOp(node, {"ReduceLogSumExp", "ReduceLogSum"})) return add("Log", {rounded(add("Exp", {exact}))});
    std::string gain;
    if (source_.multipliesActivations(node)) {
      const std::string last = constant(Tensor::of(ElementType::Int64, {}, std::vector<int64_t>{-1}));
      const std::string terms = toFloat(add("Gather", {add("Shape", {node.input(0)}), last}));
      gain = add("Sqrt", {add("Mul", {terms, number(0.5)})});  // as in accumulationGain()
    } else if (const int64_t terms = source_.termsOf(node); terms > 1) {
      gain = number(accumulationGain(terms));
    } else {
      return exact;
    }
    // Sum, since a runtime would take an Add for the product's bias.
    return add("Sum", {exact, add("Mul", {add("Sub", {rounded(exact), exact}), gain})});
  }

  std::string freshName() { return names_.take(topic_ + "_" + std::to_string(made_[topic_]++)); }

  std::string add(const std::string& op, const std::vector<std::string>& inputs) {
    return (*graph_->add_node() = makeNode(op, inputs, freshName())).output(0);
  }

  std::string toFloat(const std::string& value) {
    std::string result = add("Cast", {value});
    setIntAttribute(*graph_->mutable_node()->rbegin(), "to", onnx::TensorProto::FLOAT);
    return result;
  }

  std::string rounded(const std::string& value) { return toFloat(*halves_.insert(toFloat(value)).first); }
  std::string sizeOf(const std::string& value) { return toFloat(add("Size", {value})); }

  std::string constant(const Tensor& tensor) {
    std::string name = freshName();
    result_.assign(*graph_->add_initializer(), name, TensorSource::of(tensor));
    return name;
  }

  std::string number(double value) {
    return constant(Tensor::of(ElementType::Float32, {}, std::vector{static_cast<float>(value)}));
  }

  FloatGraph source_;
  Network result_;
  FreshNames names_;
  bool sumsInFloat16_;
  onnx::GraphProto* graph_ = nullptr;
  std::string topic_;
  std::unordered_map<std::string, int> made_;  // by topic, so that an edit elsewhere changes no name
  std::unordered_set<std::string> halves_;
};

}  // namespace

Network emulateFloat16(const Network& network, bool sumsInFloat16) {
  return Emulator(network, sumsInFloat16).emulate();
}

}  // namespace quantscope

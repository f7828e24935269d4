#include "core/model/layer_roles.h"

#include <algorithm>

#include "core/model/weight_uses.h"

namespace quantscope {
namespace {

using NodeSet = std::unordered_set<const onnx::NodeProto*>;

bool takesConstant(const onnx::NodeProto& node, const GraphIndex& index) {
  return std::ranges::any_of(node.input(), [&](const std::string& input) { return index.constant(input); });
}

// Whether only a bias, a change of shape or a squashing function lies between the node and an output.
bool yieldsOutput(const onnx::NodeProto& product, const GraphIndex& index) {
  const onnx::NodeProto* node = &product;
  while (node->output_size() > 0) {
    const std::string& value = node->output(0);
    if (index.isOutput(value)) return index.uses(value).empty();
    node = index.soleReader(value);
    if (!node || !(traitsOf(*node).keepsScores || isAnyOp(*node, {"Softmax", "LogSoftmax", "Tanh"}) ||
                   (isAnyOp(*node, {"Add", "Mul", "Div"}) && takesConstant(*node, index))))
      return false;
  }
  return false;
}

// A spectrogram is made of products without a bias, of powers, and of moving values about. A learnt layer
// shows by its bias or its activation function.
bool belongsInSpectrogram(const onnx::NodeProto& node, const GraphIndex& index) {
  const OperatorTraits& traits = traitsOf(node);
  if (traits.isProduct()) return !hasInput(node, 2);
  if (isOp(node, "Add")) {
    return std::ranges::all_of(node.input(), [&](const std::string& input) {
      return !index.constant(input) || index.scalar(input);
    });
  }
  return traits.rearranges || isAnyOp(node, {"Mul",
                                             "Div",
                                             "Sub",
                                             "Neg",
                                             "Pow",
                                             "Sqrt",
                                             "Abs",
                                             "Max",
                                             "Clip",
                                             "Cast",
                                             "Pad",
                                             "Concat",
                                             "Split",
                                             "Gather",
                                             "Expand",
                                             "ReduceSum",
                                             "ReduceMean",
                                             "ReduceL2",
                                             "ReduceSumSquare",
                                             "STFT",
                                             "DFT"});
}

// The nodes that lead from the model's inputs to a logarithm, where all of them belong in a spectrogram.
NodeSet frontEnds(const Network& network, const GraphIndex& index) {
  std::unordered_set<std::string> learnt;  // values that some other node had a part in
  std::unordered_set<std::string> fed;     // values that follow from what the inputs hold
  std::vector<const onnx::NodeProto*> pending;
  for (const auto& input : network.proto.graph().input()) {
    if (isFloat(static_cast<ElementType>(input.type().tensor_type().elem_type()))) fed.insert(input.name());
  }
  for (const auto& node : network.proto.graph().node()) {
    const std::vector<std::string> reads = valuesReadBy(node);
    const auto readsAny = [&](const auto& values) {
      return std::ranges::any_of(reads, [&](const std::string& value) { return values.contains(value); });
    };
    if (isOp(node, "Shape") || !readsAny(fed)) continue;
    fed.insert(node.output().begin(), node.output().end());
    if (isOp(node, "Log") && !readsAny(learnt)) pending.push_back(&node);
    if (readsAny(learnt) || !belongsInSpectrogram(node, index))
      learnt.insert(node.output().begin(), node.output().end());
  }
  NodeSet found;
  while (!pending.empty()) {
    const onnx::NodeProto* node = pending.back();
    pending.pop_back();
    for (const std::string& input : node->input()) {
      const onnx::NodeProto* producer = index.producer(input);
      if (producer && fed.contains(input) && found.insert(producer).second) pending.push_back(producer);
    }
  }
  return found;
}

LayerRole roleOf(const Weight& weight, const NodeSet& frontEnd, const GraphIndex& index) {
  for (const WeightUse& use : weight.uses) {
    const OperatorTraits& traits = traitsOf(*use.node);
    if (frontEnd.contains(use.node) && traits.isProduct()) return LayerRole::FrontEnd;
    if (traits.readsTables()) return LayerRole::Table;
    if (traits.arithmetic == Arithmetic::MatrixProduct && yieldsOutput(*use.node, index))
      return LayerRole::Head;
  }
  return LayerRole::Inner;
}

}  // namespace

void assignRoles(std::vector<Layer>& layers, const Network& network) {
  const GraphIndex index(network);
  const auto weights = findWeights(network, index);
  const NodeSet frontEnd = frontEnds(network, index);
  for (Layer& layer : layers) {
    if (layer.quantizable) layer.role = roleOf(weights.at(layer.value), frontEnd, index);
  }
}

}  // namespace quantscope

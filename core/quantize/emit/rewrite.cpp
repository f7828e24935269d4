#include "core/quantize/emit/rewrite.h"

#include <algorithm>
#include <cmath>

#include "core/prepare/constant_values.h"
#include "core/quantize/emit/packed_weight.h"
#include "core/quantize/emit/stored_constant.h"
#include "core/quantize/emit/stored_weight.h"
#include "core/quantize/gain_steps.h"

namespace quantscope {
namespace {

struct StoredWeights {
  std::unordered_map<std::string, StoredWeight> standard;
  std::unordered_map<std::string, PackedWeight> packed;
};

Shape factorShape(const QdqPair& qdq) {
  Shape shape(qdq.trailingAxes + 1, 1);
  shape.front() = std::ssize(qdq.factors);
  return shape;
}

// Writes one graph's nodes again, with their activations and biases encoded.
class NodeRewriter {
 public:
  NodeRewriter(GraphWriter& writer, const Encoding& encoding, const StoredWeights& weights)
      : writer_(writer),
        encoding_(encoding),
        index_(encoding.prepared->index),
        weights_(weights),
        barriers_(encoding.backend().qdq.barriers),
        wholeGraph_(encoding.backend().takesWholeGraphs()) {}

  void rewrite(onnx::NodeProto node) {
    if (node.output_size() == 0 || node.input_size() == 0) {
      writer_.append(std::move(node));
      return;
    }
    if (lookUp(node)) {
      quantizeResults();
      return;
    }

    static const NodeEncoding kUnchanged;
    const auto found = encoding_.nodes.find(node.output(0));
    const NodeEncoding& change = found == encoding_.nodes.end() ? kUnchanged : found->second;
    connectInputs(node, change);
    if (change.fused) {
      fuse(node, change);
    } else if (change.dynamic) {
      weights_.standard.at(change.weight).multiplyDynamically(writer_, node);
    } else if (!change.weight.empty()) {
      weights_.packed.at(change.weight).multiply(writer_, node);
    } else {
      carryOver(std::move(node));
    }
  }

 private:
  void carryOver(onnx::NodeProto node) {
    const std::string output = node.output(0);
    // Where shapes are fixed, the runtime would merge the two into a Gemm that has no integer kernel.
    if (addsToIntegerMatMul(node)) node.set_op_type("Sum");
    if (clampsIntegerProduct(node) && !isQuantizedAtOnce(output))
      node.set_input(0, writer_.barrier(node.input(0)));
    if (isOp(node, "DequantizeLinear") || (traitsOf(node).rearranges && onGrid_.contains(node.input(0)))) {
      onGrid_.insert(output);
    }
    const auto table = weights_.standard.find(node.input(0));
    const bool gathersCodes =
        wholeGraph_ && table != weights_.standard.end() && computesBy(node, Arithmetic::Lookup);
    writer_.append(std::move(node));
    if (gathersCodes) table->second.keepGrid(writer_);
    if (!encoding_.sourcePairs.contains(output)) written_.insert(output);
    quantizeResults();
  }

  // Whether the node takes rows from a table whose codes serve as they are.
  bool lookUp(const onnx::NodeProto& node) {
    if (const auto table = weights_.packed.find(node.input(0));
        table != weights_.packed.end() && computesBy(node, Arithmetic::Lookup)) {
      table->second.lookUp(writer_, node);
      return true;
    }
    const auto table = weights_.standard.find(node.input(0));
    if (table == weights_.standard.end() || !table->second.canLookUp(node)) return false;
    table->second.lookUp(writer_, node);
    return true;
  }

  // The product waits for the Add of its bias.
  void fuse(const onnx::NodeProto& node, const NodeEncoding& change) {
    const Product& product = encoding_.prepared->layers[encoding_.layerOf.at(change.weight)].products.front();
    if (node.output(0) == product.node->output(0)) return;
    std::string bias = node.input(product.biasInput);
    if (index_.constant(product.biasNode->input(product.biasInput))->dims_size() > 1)
      bias = writer_.reshape(bias, {-1});
    const auto& [codes, scale, zeroPoint] = codes_.at(encoding_.inputOf(product));
    weights_.standard.at(change.weight).multiplyCodes(writer_, codes, scale, zeroPoint, bias);
    if (product.node->has_name()) writer_.last().set_name(product.node->name());
    writer_.finishAs(node.output(0));
    quantizeResults();
  }

  void connectInputs(onnx::NodeProto& node, const NodeEncoding& change) {
    for (int i = 0; i < std::ssize(change.reads); ++i) {
      if (change.reads[i]) node.set_input(i, formOf(*change.reads[i]));
    }
    writer_.setTopic(node.output(0) + " inputs");
    for (const auto& [input, type] : change.constants) {
      if (!change.bias || change.bias->input != input || change.bias->scales.empty())
        node.set_input(input, storeConstant(node, change, input));
    }
    if (change.bias && (!change.bias->scales.empty() || !change.constants.contains(change.bias->input)))
      node.set_input(change.bias->input, storeBias(node.input(change.bias->input), *change.bias));
    // Between a DequantizeLinear and a QuantizeLinear, the runtime would quantize a float layer by itself.
    const bool keptFloat = !change.reads.empty() ? !hasDequantizedWeight(node) : change.weight.empty();
    if ((barriers_ || wholeGraph_) && !encoding_.nodes.empty() && keptFloat && traitsOf(node).isProduct() &&
        onGrid_.contains(node.input(0)) && !isAlreadyQuantized(node)) {
      node.set_input(0, barriers_ ? writer_.barrier(node.input(0)) : writer_.clipToHalf(node.input(0)));
    }
  }

  std::string storeConstant(const onnx::NodeProto& node, const NodeEncoding& change, int input) {
    const std::string& name = node.input(input);
    const Tensor values = change.bias && change.bias->input == input
                              ? change.bias->values
                              : encoding_.prepared->network->sourceOf(*index_.constant(name)).read();
    // A bias is summed with products of the input and a gain of about 1 on a grid like its own.
    const QdqPair* first = change.reads.front().get();
    const float biasScale = first ? std::ldexp(first->params.scale, -bitsOf(codeTypeOf(first->type))) : 0;
    return *onGrid_.insert(storeAsCodes(writer_, name, values, change.constants.at(input), biasScale)).first;
  }

  // Whether the value comes straight from a matrix product on calibrated integers.
  bool isIntegerProduct(const std::string& value) const {
    const onnx::NodeProto* producer = index_.producer(value);
    if (!barriers_ || !producer || !computesBy(*producer, Arithmetic::MatrixProduct)) return false;
    const auto layer = encoding_.layerOf.find(producer->input(1));
    return layer != encoding_.layerOf.end() && encoding_.layers[layer->second].kernel() == Kernel::Integer;
  }

  bool addsToIntegerMatMul(const onnx::NodeProto& node) const {
    return isOp(node, "Add") && std::ranges::any_of(node.input(), [&](const std::string& input) {
             return isIntegerProduct(input) && isOp(*index_.producer(input), "MatMul");
           });
  }

  // The runtime fuses such a product only if a QuantizeLinear alone follows the Relu or Clip.
  bool clampsIntegerProduct(const onnx::NodeProto& node) const {
    return traitsOf(node).clamps && isIntegerProduct(node.input(0));
  }

  bool isQuantizedAtOnce(const std::string& value) const {
    const auto readsPair = [&](const GraphIndex::Use& use) {
      const auto reader = encoding_.nodes.find(use.node->output(0));
      const QdqPair* qdq = reader == encoding_.nodes.end() || reader->second.reads.empty()
                               ? nullptr
                               : reader->second.reads[use.input].get();
      return qdq && qdq->factors.empty();
    };
    return encoding_.sourcePairs.contains(value) ||
           (!index_.isOutput(value) && std::ranges::all_of(index_.uses(value), readsPair));
  }

  bool hasDequantizedWeight(const onnx::NodeProto& node) const {
    if (node.input_size() < 2 || onGrid_.contains(node.input(1))) return true;
    const auto layer = encoding_.layerOf.find(node.input(1));
    return layer != encoding_.layerOf.end() && encoding_.layers[layer->second].weight &&
           encoding_.layers[layer->second].form != WeightForm::Unpacked;
  }

  bool isAlreadyQuantized(const onnx::NodeProto& node) const {
    const onnx::NodeProto* producer = index_.producer(node.input(1));
    return producer && isOp(*producer, "DequantizeLinear");
  }

  std::string storeBias(const std::string& name, const Bias& bias) {
    if (bias.scales.empty()) return writer_.store(name + "_adjusted", TensorSource::of(bias.values));
    const Shape shape = bias.scales.size() > 1 ? Shape{std::ssize(bias.scales)} : Shape{};
    std::string result =
        writer_.add("DequantizeLinear", {writer_.store(name + "_quantized", TensorSource::of(bias.values)),
                                         writer_.floats(shape, bias.scales)});
    if (!shape.empty()) setIntAttribute(writer_.last(), "axis", 0);
    return result;
  }

  std::string roundTrip(const std::string& value, const QdqPair& qdq, const std::string& output = {}) {
    const std::string scale = writer_.floats({}, {qdq.params.scale});
    const std::string zeroPoint = writer_.integers(codeTypeOf(qdq.type), {}, {qdq.params.zeroPoint});
    const bool fromBytes = !qdq.bytes.empty() && written_.contains(value);
    const std::string codes = fromBytes ? writer_.cast(qdq.bytes, ElementType::UInt8)
                                        : writer_.add("QuantizeLinear", {value, scale, zeroPoint});
    codes_[&qdq] = {codes, scale, zeroPoint};
    return forms_[&qdq] =
               *onGrid_.insert(writer_.add("DequantizeLinear", {codes, scale, zeroPoint}, output)).first;
  }

  // For the node that was written last. A value keeps its name and its units, for the readers that do not ask
  // for the pair.
  void quantizeResults() {
    onnx::NodeProto& node = writer_.last();
    for (std::string& output : *node.mutable_output()) {
      const auto found = encoding_.sourcePairs.find(output);
      if (found == encoding_.sourcePairs.end()) continue;
      const QdqPair& qdq = *found->second;
      writer_.setTopic(qdq.value);
      output = writer_.newName();
      const std::string form = roundTrip(output, qdq, qdq.factors.empty() ? qdq.value : "");
      if (!qdq.factors.empty())
        writer_.add("Mul", {form, writer_.floats(factorShape(qdq), qdq.factors)}, qdq.value);
    }
  }

  std::string formOf(const QdqPair& qdq) {
    if (const auto made = forms_.find(&qdq); made != forms_.end()) return made->second;
    writer_.setTopic(qdq.value + nameOf(qdq.type));
    if (!qdq.factors.empty()) return roundTrip(divided(qdq.value, qdq), qdq);
    // The runtime would merge two pairs in a row into one, on a grid of its own.
    return roundTrip(barriers_ && onGrid_.contains(qdq.value) ? writer_.barrier(qdq.value) : qdq.value, qdq);
  }

  // Where the value's own gain and offset can take the factors in, no pass over it is added.
  std::string divided(const std::string& value, const QdqPair& qdq) {
    const auto overFactors = [&](const Tensor& numbers) {
      std::vector<float> quotients = qdq.factors;
      for (size_t i = 0; i < quotients.size(); ++i)
        quotients[i] = numbers.floats()[numbers.size() == 1 ? 0 : i] / quotients[i];
      return writer_.floats(factorShape(qdq), quotients);
    };
    const std::vector<GainStep> steps = gainSteps(qdq, *encoding_.prepared);
    const auto isHere = [&](const GainStep& step) { return written_.contains(step.node->output(0)); };
    if (steps.empty() || !std::ranges::all_of(steps, isHere))
      return writer_.add("Mul",
                         {value, overFactors(Tensor::of(ElementType::Float32, {}, std::vector{1.0F}))});
    std::string result;
    for (const auto& [original, constants] : steps) {
      onnx::NodeProto node = *original;
      for (const int input : constants)
        node.set_input(
            input,
            overFactors(encoding_.prepared->network->sourceOf(*index_.constant(node.input(input))).read()));
      if (!result.empty()) node.set_input(1 - constants.front(), result);
      node.set_output(0, writer_.newName());
      result = writer_.append(std::move(node));
    }
    return result;
  }

  GraphWriter& writer_;
  const Encoding& encoding_;
  const GraphIndex& index_;
  const StoredWeights& weights_;
  bool barriers_;
  bool wholeGraph_;
  std::unordered_map<const QdqPair*, std::string> forms_;
  std::unordered_map<const QdqPair*, std::array<std::string, 3>> codes_;  // with their scale and zero point
  std::unordered_set<std::string> onGrid_;   // dequantized values, and those only moved since
  std::unordered_set<std::string> written_;  // by nodes that are as they were
};

void storeWeights(Network& network, onnx::GraphProto& graph, GraphWriter& writer, const Encoding& encoding,
                  StoredWeights& weights) {
  google::protobuf::RepeatedPtrField<onnx::TensorProto> initializers;
  initializers.Swap(graph.mutable_initializer());
  for (onnx::TensorProto& initializer : initializers) {
    const auto found = encoding.layerOf.find(initializer.name());
    if (found == encoding.layerOf.end()) {
      graph.add_initializer()->Swap(&initializer);
    } else if (const LayerEncoding& layer = encoding.layers[found->second]; layer.weight) {
      network.sources.erase(found->first);
      if (layer.packing) {
        weights.packed.try_emplace(found->first, writer, encoding, found->second);
      } else {
        weights.standard.try_emplace(found->first, writer, encoding, found->second);
      }
    } else {
      network.assign(*graph.add_initializer(), found->first, layer.values);
    }
  }
}

}  // namespace

Network rewrite(Network network, const Encoding& encoding) {
  FreshNames names(network);
  StoredWeights weights;
  editEachGraph(*network.proto.mutable_graph(), [&](onnx::GraphProto& graph) {
    google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
    nodes.Swap(graph.mutable_node());
    GraphWriter writer(network, graph, names);
    storeWeights(network, graph, writer, encoding, weights);
    NodeRewriter rewriter(writer, encoding, weights);
    for (onnx::NodeProto& node : nodes) rewriter.rewrite(std::move(node));
  });
  if (encoding.target->weightForm != WeightForm::Trainable) storeTrainedCodes(network);
  removeUnused(network);
  return network;
}

}  // namespace quantscope

#include "core/quantize/placement/whole_graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/model/slicer.h"
#include "core/quantize/placement/fitting.h"
#include "core/quantize/placement/relevant_range.h"

namespace quantscope {
namespace {

// New data passes the samples' extremes. One bit of sixteen is a small price for not clipping it.
constexpr float kWideHeadroom = 2;

// How many inputs, from the first, are computed with.
int operandCount(const onnx::NodeProto& node) {
  return traitsOf(node).hasSettings ? 1 : node.input_size();
}

bool keepsGrid(const onnx::NodeProto& node) {
  return traitsOf(node).rearranges || traitsOf(node).keepsGrid;
}

bool takesPairs(const onnx::NodeProto& node) {
  const auto isGraph = [](const onnx::AttributeProto& attribute) { return attribute.has_g(); };
  return node.output_size() > 0 && std::ranges::none_of(node.attribute(), isGraph) &&
         !computesBy(node, Arithmetic::Recurrence) &&
         !isAnyOp(node, {"QuantizeLinear", "DequantizeLinear", "Shape", "Size", "NonMaxSuppression"});
}

class WholeGraphPlacer {
 public:
  WholeGraphPlacer(Encoding& encoding, const Plan& plan, const Calibrator& calibrator,
                   const Progress& progress)
      : encoding_(encoding),
        model_(*encoding.prepared),
        plan_(plan),
        defaults_(constrain(plan.defaults, *encoding.target)),
        calibrator_(calibrator),
        calibration_(calibrator.wholeCalibration(model_, progress)),
        constants_(constantValues(*model_.network)) {
    for (size_t i = 0; i < model_.layers.size(); ++i) {
      LayerEncoding& layer = encoding.layers[i];
      if (model_.layers[i].gathered && layer.scheme.format == Format::Float && defaults_.isCalibrated()) {
        addNote(layer, "The NPU looks up no floats, so the table is stored in the activations' type.");
      } else if (!model_.layers[i].users.empty()) {
        weights_.insert(encoding.model->layers[i].value);
      }
      for (const Product& product : model_.layers[i].products) layerOf_[product.node] = i;
    }
  }

  void place() {
    if (!calibration_->notRun.empty()) return;
    for (const auto& [node, layer] : layerOf_) {
      if (encoding_.layers[layer].scheme.isCalibrated() && !hasRanges(*node)) {
        keepActivationsFloat(
            encoding_.layers[layer],
            "Activations stay float: on the samples, they are empty, or hold masks or infinities.");
      }
    }
    std::vector<std::string> unranged;
    for (const onnx::NodeProto& node : model_.network->proto.graph().node()) {
      if (!takesPairs(node) || constants_.contains(node.output(0)) || absorbed_.contains(&node)) continue;
      const Scheme scheme = schemeOf(node);
      if (!scheme.isCalibrated()) continue;
      if (hasRanges(node)) {
        placeAround(node, scheme);
      } else {
        unranged.push_back(node.name().empty() ? node.op_type() : node.name());
      }
    }
    if (unranged.empty()) return;
    encoding_.warnings.push_back(
        {Diagnostic::Kind::Substitute,
         fmt::format("{}: These nodes stay float, since their values are empty, or hold masks or infinities.",
                     listed(unranged))});
  }

 private:
  Scheme schemeOf(const onnx::NodeProto& node) const {
    if (const auto layer = layerOf_.find(&node); layer != layerOf_.end())
      return encoding_.layers[layer->second].scheme;
    Scheme scheme = defaults_;
    if (const auto named = plan_.nodes.find(node.name()); named != plan_.nodes.end())
      scheme.activations = named->second;
    return constrain(scheme, *encoding_.target);
  }

  // Null for all but float32 activations.
  const Observed* observed(const std::string& value) const {
    const auto found = calibration_->values.find(value);
    const bool isFloat =
        found != calibration_->values.end() &&
        found->second.distribution.finiteCount() + found->second.distribution.nonFiniteCount() > 0;
    return isFloat ? &found->second : nullptr;
  }

  bool isPlainConstant(const std::string& value) const {
    const onnx::TensorProto* constant = model_.index.constant(value);
    return constant && constant->data_type() == onnx::TensorProto::FLOAT && !weights_.contains(value);
  }

  Interval extremesOf(const std::string& constant) const {
    return extremes(model_.network->sourceOf(*model_.index.constant(constant)).read().floats());
  }

  bool hasRanges(const onnx::NodeProto& node) const {
    const auto hasRange = [&](const std::string& value) {
      if (!isPlainConstant(value)) return !observed(value) || observed(value)->isSignal();
      return !std::isnan(extremesOf(value).low);
    };
    return std::all_of(node.input().begin(), node.input().begin() + operandCount(node), hasRange) &&
           std::ranges::all_of(node.output(), hasRange);
  }

  // The Relu, or Clip from zero, after a product or a sum: the QuantizeLinear after it does its work.
  const onnx::NodeProto* clampAfter(const onnx::NodeProto& node) const {
    const onnx::NodeProto* next = model_.index.soleReader(node.output(0));
    if (!next || !(traitsOf(node).isProduct() || isOp(node, "Add")) || plan_.nodes.contains(next->name()))
      return nullptr;
    const bool clipsFromZero = isOp(*next, "Clip") && hasInput(*next, 2) &&
                               model_.index.scalar(next->input(1)) == 0 &&
                               model_.index.scalar(next->input(2)) > 0;
    return isOp(*next, "Relu") || clipsFromZero ? next : nullptr;
  }

  void placeAround(const onnx::NodeProto& node, const Scheme& scheme) {
    const auto layer = layerOf_.find(&node);
    NodeEncoding& change = encoding_.nodes[node.output(0)];
    change.reads.resize(node.input_size());
    for (int i = 0; i < operandCount(node); ++i) {
      if (observed(node.input(i))) {
        const auto input = pairOf(node.input(i), scheme);
        if (layer != layerOf_.end() && i < 2) input->readers.push_back(layer->second);
        change.reads[i] = input;
      } else if (isPlainConstant(node.input(i))) {
        const bool isBias = i == 2 && (traitsOf(node).isProduct() || isOp(node, "InstanceNormalization"));
        change.constants[i] = isBias ? ElementType::Int32 : codeTypeOf(scheme.activations);
      }
    }

    const onnx::NodeProto* clamp = clampAfter(node);
    if (clamp) absorbed_.insert(clamp);
    for (const std::string& result : (clamp ? *clamp : node).output()) {
      if (!observed(result)) continue;
      const auto made = pairOf(result, scheme);
      made->atSource = true;
      encoding_.sourcePairs[result] = made;
      if (keepsGrid(node) && (change.reads.front() || change.constants.contains(0))) {
        made->covered = change.reads.front() ? change.reads.front()->covered : extremesOf(node.input(0));
        made->params = activationParams(made->covered, made->type, encoding_.backend());
      }
    }
  }

  std::shared_ptr<QdqPair> pairOf(const std::string& value, const Scheme& scheme) {
    std::shared_ptr<QdqPair>& qdq = pairs_[{value, scheme.activations}];
    if (qdq) return qdq;
    qdq = std::make_shared<QdqPair>(
        QdqPair{.value = value, .type = scheme.activations, .onlyAmongLayers = false});
    qdq->relevant = relevantRange(value, model_.index);
    qdq->covered = rangeOf(*qdq, scheme);
    qdq->params = activationParams(qdq->covered, qdq->type, encoding_.backend());
    return encoding_.pairs.emplace_back(qdq);
  }

  Interval rangeOf(const QdqPair& qdq, const Scheme& scheme) const {
    const onnx::NodeProto* maker = model_.index.producer(qdq.value);
    if (const auto fixed =
            maker ? encoding_.backend().fixedRangeOf(*maker, bitsOf(codeTypeOf(qdq.type))) : std::nullopt)
      return *fixed;
    const RangeMethod method = scheme.rangeForActivations();
    const Interval seen =
        calibrator_.range(*observed(qdq.value), method, 1 << bitsOf(codeTypeOf(qdq.type)), false);
    const float room = scheme.hasWideActivations() && method == RangeMethod() ? kWideHeadroom : 1;
    const float high = std::min(qdq.relevant.high, maker ? greatestResultOf(*maker) : kUnbounded);
    const float low = std::min(qdq.relevant.low, high);
    return {std::clamp(room * seen.low, low, high), std::clamp(room * seen.high, low, high)};
  }

  float greatestResultOf(const onnx::NodeProto& node) const {
    if (isAnyOp(node, {"Softmax", "HardSigmoid"})) return 1;
    return isOp(node, "Clip") && hasInput(node, 2) ? model_.index.scalar(node.input(2)).value_or(kUnbounded)
                                                   : kUnbounded;
  }

  Encoding& encoding_;
  const PreparedModel& model_;
  const Plan& plan_;
  Scheme defaults_;
  const Calibrator& calibrator_;
  std::shared_ptr<const Calibration> calibration_;
  std::unordered_set<std::string> constants_;
  std::unordered_set<std::string> weights_;
  std::map<const onnx::NodeProto*, size_t> layerOf_;
  std::unordered_set<const onnx::NodeProto*> absorbed_;
  std::map<std::pair<std::string, Activations>, std::shared_ptr<QdqPair>> pairs_;
};

}  // namespace

void placeAtEveryOperator(Encoding& encoding, const Plan& plan, const Calibrator& calibrator,
                          const Progress& progress) {
  WholeGraphPlacer(encoding, plan, calibrator, progress).place();
}

}  // namespace quantscope

#include "core/quantize/placement/qdq_placement.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <ranges>

#include "core/calibrate/followers.h"
#include "core/quantize/placement/fitting.h"
#include "core/quantize/placement/relevant_range.h"
#include "core/quantize/placement/whole_graph.h"

namespace quantscope {
namespace {

// An output whose channels differ more than this holds things of different kinds, such as boxes and scores.
constexpr double kEvenOutputSpread = 4;

// The comparison or uint8 input that the value is cast from, as in a one-hot code or a raw image; else empty.
std::string bytesBehind(const std::string& value, const PreparedModel& model) {
  const onnx::NodeProto* cast = model.index.producer(value);
  if (!cast || !isOp(*cast, "Cast")) return {};
  const std::string& source = cast->input(0);
  const onnx::NodeProto* maker = model.index.producer(source);
  const auto isByteInput = [&](const onnx::ValueInfoProto& input) {
    return input.name() == source && input.type().tensor_type().elem_type() == onnx::TensorProto::UINT8;
  };
  const bool bytes = maker ? traitsOf(*maker).yieldsBooleans
                           : std::ranges::any_of(model.network->proto.graph().input(), isByteInput);
  return bytes ? source : "";
}

// A pair, with what its grid depends on.
struct Draft {
  std::shared_ptr<QdqPair> qdq;
  RangeMethod method;
  const Draft* movedFrom = nullptr;  // whose grid it keeps
};

class Placer {
 public:
  Placer(Encoding& encoding, const Plan& plan, const Calibrator& calibrator, const Progress& progress)
      : encoding_(encoding),
        model_(*encoding.prepared),
        plan_(plan),
        backend_(encoding.backend()),
        calibrator_(calibrator),
        calibration_(plan.nodes.empty() ? calibrator.calibration(progress)
                                        : calibrator.wholeCalibration(model_, progress)) {}

  void placeProducts() {
    for (size_t i = 0; i < encoding_.layers.size(); ++i) {
      LayerEncoding& layer = encoding_.layers[i];
      if (!layer.scheme.isCalibrated()) continue;
      auto products = model_.layers[i].products | std::views::filter(std::not_fn(&Product::nested));
      if (!std::ranges::all_of(products, [&](const Product& product) { return hasRange(product.input()); })) {
        keepActivationsFloat(
            layer,
            "Activations stay float: on the samples, the input is empty, or holds masks or infinities.");
        continue;
      }
      for (const Product& product : products) {
        Draft& input = draft(product.input(), layer.scheme.activations, layer.scheme.rangeForActivations());
        input.qdq->readers.push_back(i);
        read(*product.node, product.activationInput, input);
        wanted_.insert(product.input());
        if (product.isConvolution() && backend_.qdq.reach == QdqRules::Reach::Kernels)
          placeResult(i, product);
      }
    }
  }

  void placeFollowers() {
    const auto& nodes = model_.network->proto.graph().node();
    std::vector<std::pair<const onnx::NodeProto*, GridFlow>> useful;
    for (const onnx::NodeProto& node : std::views::reverse(nodes)) {
      const GridFlow kind = gridFlowOf(node, model_.index);
      const std::optional<Activations> asked = overrideOf(node, kind);
      const bool leadsToIntegers =
          kind != GridFlow::Stops && kind != GridFlow::OnRequest && wanted_.contains(resultOf(node));
      if (asked ? *asked == Activations::Float : !leadsToIntegers) continue;
      useful.emplace_back(&node, kind);
      for (int i = 0; i < activationCount(node, kind); ++i) wanted_.insert(node.input(i));
    }
    for (const auto& [node, kind] : std::views::reverse(useful)) placeFollower(*node, kind);
  }

  // A convolution takes in the sum after it, and stays on integers if the other term comes as integers.
  void placeResiduals() {
    for (size_t i = 0; i < encoding_.layers.size(); ++i) {
      const Scheme& scheme = encoding_.layers[i].scheme;
      for (const Product& product : model_.layers[i].products) {
        if (scheme.isCalibrated() && product.isConvolution() && !product.clamp)
          placeResidual(product, scheme);
      }
    }
  }

  void chooseGrids() {
    for (Draft* each : order_) {
      if (!each->movedFrom) chooseGrid(*each);
    }
    for (Draft* each : order_) {
      const Draft* origin = each;
      while (origin->movedFrom) origin = origin->movedFrom;
      each->qdq->params = origin->qdq->params;
      each->qdq->covered = origin->qdq->covered;
      each->qdq->relevant = origin->qdq->relevant;
      each->qdq->onlyAmongLayers &= drafts_.at(each->qdq->value).size() == 1;
      encoding_.pairs.push_back(each->qdq);
      if (each->qdq->atSource) encoding_.sourcePairs[each->qdq->value] = each->qdq;
    }
  }

 private:
  const Observed* observed(const std::string& value) const {
    const auto found = calibration_->values.find(value);
    return found == calibration_->values.end() ? nullptr : &found->second;
  }

  bool hasRange(const std::string& value) const {
    const Observed* seen = observed(value);
    return seen && seen->isSignal();
  }

  Draft& draft(const std::string& value, Activations type, const RangeMethod& method) {
    const auto [at, isNew] = drafts_[value].try_emplace(type);
    if (isNew) {
      at->second = {.qdq = std::make_shared<QdqPair>(QdqPair{.value = value, .type = type}),
                    .method = method};
      order_.push_back(&at->second);
    }
    return at->second;
  }

  void read(const onnx::NodeProto& node, int input, const Draft& from) {
    auto& reads = encoding_.nodes[node.output(0)].reads;
    reads.resize(node.input_size());
    reads[input] = from.qdq;
  }

  // An integer convolution yields integers.
  void placeResult(size_t index, const Product& product) {
    LayerEncoding& layer = encoding_.layers[index];
    const std::string& result = product.result();
    const bool mixedOutput = hasRange(result) && model_.index.isOutput(result) &&
                             observed(result)->distribution.statistics().channelSpread() > kEvenOutputSpread;
    if (!hasRange(result) || mixedOutput) {
      if (layer.offIntegerPath.empty())
        layer.offIntegerPath = "its result has no even range, and stays float";
      return;
    }
    Draft& made = draft(result, layer.scheme.activations, layer.scheme.rangeForActivations());
    made.qdq->atSource = true;
    made.qdq->writer = index;
  }

  void placeResidual(const Product& product, const Scheme& scheme) {
    const onnx::NodeProto* sum = model_.index.soleReader(product.result());
    if (!sum || !isOp(*sum, "Add") || plan_.nodes.contains(sum->name()) ||
        encoding_.nodes.contains(sum->output(0)))
      return;
    const int other = sum->input(0) == product.result() ? 1 : 0;
    if (!hasRange(sum->input(other))) return;
    Draft& residual = draft(sum->input(other), scheme.activations, scheme.rangeForActivations());
    residual.qdq->onlyAmongLayers = false;
    read(*sum, other, residual);
  }

  const std::string& resultOf(const onnx::NodeProto& node) const {
    return gridFlowOf(node, model_.index) == GridFlow::Moves ? node.output(0)
                                                             : model_.afterClamp(node.output(0));
  }

  std::optional<Activations> overrideOf(const onnx::NodeProto& node, GridFlow kind) {
    const auto entry = plan_.nodes.find(node.name());
    if (entry == plan_.nodes.end()) return std::nullopt;
    if (entry->second == Activations::Float ||
        (kind != GridFlow::Stops && entry->second != Activations::Dynamic))
      return entry->second;
    encoding_.warnings.push_back(
        {Diagnostic::Kind::Substitute,
         fmt::format("The node {} cannot be given {} activations.", node.name(), nameOf(entry->second))});
    return Activations::Float;
  }

  // The form that the node's inputs all have, if one of them has no other.
  const Draft* commonForm(const onnx::NodeProto& node, int inputs) const {
    const Draft* source = nullptr;
    for (int i = 0; i < inputs; ++i) {
      const auto forms = drafts_.find(node.input(i));
      if (forms == drafts_.end()) return nullptr;
      for (const auto& [type, form] : forms->second) source = form.qdq->atSource ? &form : source;
    }
    for (int i = 0; source && i < inputs; ++i) {
      if (!drafts_.at(node.input(i)).contains(source->qdq->type)) return nullptr;
    }
    return source;
  }

  void placeFollower(const onnx::NodeProto& node, GridFlow kind) {
    const int inputs = activationCount(node, kind);
    const std::string& result = resultOf(node);
    const auto asked = plan_.nodes.find(node.name());
    const Draft* common = asked == plan_.nodes.end() ? commonForm(node, inputs) : nullptr;
    if (!common && asked == plan_.nodes.end()) return;
    const auto inRange = [&](const std::string& value) { return hasRange(value); };
    if (!hasRange(result) || !std::all_of(node.input().begin(), node.input().begin() + inputs, inRange)) {
      if (!common)
        encoding_.warnings.push_back(
            {Diagnostic::Kind::Substitute, fmt::format("The node {} stays as it is: on the samples, its "
                                                       "values are no floats, or hold masks or infinities.",
                                                       node.name())});
      return;
    }

    const Activations type = common ? common->qdq->type : asked->second;
    const RangeMethod method = common ? common->method : plan_.defaults.rangeForActivations();
    Draft& made = draft(result, type, method);
    made.qdq->atSource = true;
    made.qdq->onlyAmongLayers = false;
    for (int i = 0; i < inputs; ++i) {
      Draft& input = draft(node.input(i), type, method);
      input.qdq->onlyAmongLayers = false;
      read(node, i, input);
      if (kind == GridFlow::Moves) made.movedFrom = &input;
    }
  }

  void chooseGrid(Draft& draft) const {
    QdqPair& qdq = *draft.qdq;
    const Observed& seen = *observed(qdq.value);
    const Interval chosen = calibrator_.range(seen, draft.method, 1 << bitsOf(codeTypeOf(qdq.type)),
                                              backend_.qdq.symmetricActivations);
    const Interval relevant = qdq.relevant = relevantRange(qdq.value, model_.index);
    qdq.covered = {std::clamp(chosen.low, relevant.low, relevant.high),
                   std::clamp(chosen.high, relevant.low, relevant.high)};
    qdq.params = activationParams(qdq.covered, qdq.type, backend_);
    if (qdq.type == Activations::UInt8 && backend_.qdq.bytesAsCodes &&
        encoding_.target->weightForm != WeightForm::Trainable)
      qdq.bytes = bytesBehind(qdq.value, model_);
    if (qdq.bytes.empty()) return;
    qdq.covered = seen.distribution.extremes();
    qdq.params = {.scale = 1, .zeroPoint = 0};
  }

  Encoding& encoding_;
  const PreparedModel& model_;
  const Plan& plan_;
  const Backend& backend_;
  const Calibrator& calibrator_;
  std::shared_ptr<const Calibration> calibration_;
  std::unordered_map<std::string, std::map<Activations, Draft>> drafts_;
  std::vector<Draft*> order_;
  std::unordered_set<std::string> wanted_;  // values that something would take as integers
};

}  // namespace

void placeQdqPairs(Encoding& encoding, const Plan& plan, const Calibrator& calibrator,
                   const Progress& progress) {
  if (encoding.backend().takesWholeGraphs()) {
    placeAtEveryOperator(encoding, plan, calibrator, progress);
    return;
  }
  Placer placer(encoding, plan, calibrator, progress);
  placer.placeProducts();
  placer.placeFollowers();
  if (encoding.backend().qdq.reach == QdqRules::Reach::Inputs) placer.placeResiduals();
  placer.chooseGrids();
}

}  // namespace quantscope

#include "core/study/layer_output.h"

#include <algorithm>
#include <set>

#include "core/base/parallel.h"
#include "core/formats/convert.h"
#include "core/model/slicer.h"
#include "core/quantize/emit/rewrite.h"
#include "core/quantize/quantizer.h"
#include "core/study/measure.h"
#include "core/study/preview.h"
#include "core/tensor/spill.h"

namespace quantscope {
namespace {

// Their inputs and outputs are all in memory at once, for every sample.
constexpr size_t kLayersAtOnce = 16;

// As logits over a vocabulary are.
void spillIfLarge(Tensor& tensor) {
  constexpr int64_t kLargeBytes = 8'000'000;
  if (tensor.byteSize() > kLargeBytes) spillIfPossible({&tensor, 1});
}

// One layer's nodes, cut out of the float graph.
struct Probe {
  size_t layer;
  Slice slice;
  Fingerprint key;
};

// For every node, nested or not, the place in the main graph of the node that it is or lies in.
std::unordered_map<const onnx::NodeProto*, int> placesOf(const onnx::GraphProto& graph) {
  std::unordered_map<const onnx::NodeProto*, int> places;
  for (int i = 0; i < graph.node_size(); ++i) {
    places[&graph.node(i)] = i;
    for (const auto& attribute : graph.node(i).attribute()) {
      forEachGraph(attribute.g(), [&](const onnx::GraphProto& nested) {
        for (const auto& node : nested.node()) places[&node] = i;
      });
    }
  }
  return places;
}

class LayerProber {
 public:
  LayerProber(const Workspace& workspace, const Plan& plan, const Progress& progress)
      : runner_(workspace.quantizer().preparer().runner()),
        samples_(testSamples(workspace, plan, kLayerOutputBudget, progress)),
        applied_(workspace.quantizer().apply(plan, progress)),
        encoding_(applied_->encoding),
        graph_(encoding_.prepared->network->proto.graph()),
        slicer_(*encoding_.prepared->network),
        places_(placesOf(graph_)) {}

  std::optional<Probe> probeOf(size_t layer) const {
    const LayerEncoding& encoded = encoding_.layers[layer];
    if (!encoded.changesModel()) return std::nullopt;
    const PreparedLayer& prepared = encoding_.prepared->layers[layer];
    Fingerprint key =
        fingerprint(layer, encoded.scheme.activations, encoded.weight ? encoded.weight->codes.identity : 0,
                    encoded.weight && !encoded.weight->outputShift.empty(), samples_.judgesAFit);
    std::set<int> nodes;
    std::vector<std::string> outputs;
    for (const Product& product : prepared.products) {
      if (product.nested) continue;
      for (const auto* node : {product.node, product.biasNode, product.clamp}) {
        if (node) nodes.insert(places_.at(node));
      }
      outputs.push_back(product.result());
      for (const QdqPair* qdq : {encoding_.inputOf(product), encoding_.resultOf(product)})
        key = fingerprint(key, qdq ? identityOf(*qdq) : 0);
    }
    for (const onnx::NodeProto* user : prepared.users) {
      const int place = places_.at(user);
      if (!nodes.insert(place).second) continue;
      std::ranges::copy_if(graph_.node(place).output(), std::back_inserter(outputs),
                           [](auto& name) { return !name.empty(); });
    }
    if (std::ranges::any_of(outputs, [&](const std::string& output) { return slicer_.isConstant(output); }))
      return std::nullopt;
    return Probe{layer, slicer_.slice(std::vector(nodes.begin(), nodes.end()), std::move(outputs)), key};
  }

  // The float model's values at the probes' inputs and outputs, for each sample.
  std::vector<Feed> tap(std::span<const Probe> probes, const Progress& progress) const {
    std::vector<std::string> taps;
    for (const Probe& probe : probes) {
      taps.insert(taps.end(), probe.slice.inputs.begin(), probe.slice.inputs.end());
      taps.insert(taps.end(), probe.slice.outputs.begin(), probe.slice.outputs.end());
    }
    const PreparedModel& model = *encoding_.prepared;
    std::vector<Feed> values(samples_.count());
    const auto onTap = [&](int64_t i, const std::string& name, const Tensor& tensor) {
      spillIfLarge(values[i][name] = tensor);
    };
    runner_.run({model.network, model.cuts, Optimization::Off, taps}, samples_, {.onTap = onTap}, {},
                progress);
    return values;
  }

  std::optional<ErrorMetrics> measure(const Probe& probe, const std::vector<Feed>& values,
                                      const Progress& progress) const {
    const auto isTensor = [&](const std::string& name) {
      return values.front().at(name).type() != ElementType::Undefined;
    };
    if (!std::ranges::all_of(probe.slice.inputs, isTensor)) return std::nullopt;
    // For so few samples, optimizing would take longer than it saves.
    const auto session = runner_.load(quantizedAlone(probe, values.front()), Optimization::Off);
    ErrorMetrics error;
    for (const Feed& sample : values) {
      const Tensors outputs = session->run(sample, progress);
      for (size_t i = 0; i < outputs.size(); ++i) {
        const Tensor& expected = sample.at(probe.slice.outputs[i]);
        if (!isFloat(expected.type()) || expected.shape() != outputs[i].shape()) continue;
        const std::string& name = probe.slice.outputs[i];
        error += measureError(asRead(name, expected).floats(), asRead(name, outputs[i]).floats());
      }
    }
    return error;
  }

 private:
  Network quantizedAlone(const Probe& probe, const Feed& example) const {
    Network part = slicer_.extract(probe.slice, example);
    if (!std::ranges::all_of(encoding_.prepared->layers[probe.layer].products, &Product::nested))
      return rewrite(std::move(part), encoding_);
    // An If, a Loop or an LSTM holds other layers too.
    Encoding alone{.model = encoding_.model,
                   .target = encoding_.target,
                   .prepared = encoding_.prepared,
                   .layers = encoding_.layers};
    alone.indexChange(probe.layer);
    return rewrite(std::move(part), alone);
  }

  // What a pair clips because no reader can tell is no error.
  Tensor asRead(const std::string& value, const Tensor& tensor) const {
    const auto qdq = encoding_.sourcePairs.find(value);
    if (qdq == encoding_.sourcePairs.end()) return toFloat32(tensor);
    const Interval relevant = qdq->second->relevant;
    Tensor clamped(ElementType::Float32, tensor.shape());
    std::ranges::transform(tensor.floats(), clamped.fill<float>().begin(),
                           [&](float x) { return std::clamp(x, relevant.low, relevant.high); });
    return clamped;
  }

  const Runner& runner_;
  Subset samples_;
  std::shared_ptr<const AppliedPlan> applied_;
  const Encoding& encoding_;
  const onnx::GraphProto& graph_;
  Slicer slicer_;
  std::unordered_map<const onnx::NodeProto*, int> places_;
};

}  // namespace

std::vector<std::optional<ErrorMetrics>> measureLayerOutputs(const Workspace& workspace, const Plan& plan,
                                                             const Progress& progress) {
  std::vector<std::optional<ErrorMetrics>> errors(workspace.model().layers.size());
  if (!whyNotRunnable(workspace, progress).empty()) return errors;
  Cache<ErrorMetrics>& known = workspace.caches().layerOutputs;
  const LayerProber prober(workspace, plan, progress);
  std::vector<Probe> missing;
  for (size_t i = 0; i < errors.size(); ++i) {
    std::optional<Probe> probe = prober.probeOf(i);
    if (!probe) continue;
    if (const auto error = known.find(probe->key)) {
      errors[i] = *error;
    } else {
      missing.push_back(std::move(*probe));
    }
  }

  Stage stage(progress, "Measuring layer outputs", std::ssize(missing));
  // In a very deep model, layers are small, and each pass through it counts for more than memory.
  const size_t atOnce = std::max(kLayersAtOnce, errors.size() / 64);
  for (size_t start = 0; start < missing.size(); start += atOnce) {
    const auto probes = std::span(missing).subspan(start, std::min(atOnce, missing.size() - start));
    const std::vector<Feed> values = prober.tap(probes, progress);
    parallelFor(std::ssize(probes), [&](int64_t i) {
      auto& error = errors[probes[i].layer] = prober.measure(probes[i], values, progress);
      if (error) known.insert(probes[i].key, *error);
      stage.advance();
    });
  }
  return errors;
}

}  // namespace quantscope

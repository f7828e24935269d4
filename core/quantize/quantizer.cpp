#include "core/quantize/quantizer.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/base/parallel.h"
#include "core/base/text.h"
#include "core/plan/plan_identity.h"
#include "core/quantize/biases.h"
#include "core/quantize/emit/rewrite.h"
#include "core/quantize/placement/fitting.h"
#include "core/quantize/placement/qdq_placement.h"

namespace quantscope {
namespace {

// Beyond this many weights, codes are made again when they are needed, so that memory stays flat.
constexpr int64_t kMostKeptCodes = 140'000'000;
// Small layers are encoded side by side, up to this many weights at once; a large one goes alone.
constexpr int64_t kWeightsAtOnce = 16'000'000;
// One edit leads to questions about its plan and, beside activations, about that plan's two halves.
constexpr int kPlansKept = 4;

bool codesFit(const Model& model) {
  int64_t count = 0;
  for (const Layer& layer : model.layers) count += layer.quantizable ? layer.source.size() : 0;
  return count <= kMostKeptCodes;
}

bool hasQdqPairs(const Encoding& encoding, const Plan& plan) {
  return std::ranges::any_of(encoding.layers,
                             [](const LayerEncoding& layer) { return layer.scheme.isCalibrated(); }) ||
         std::ranges::any_of(plan.nodes,
                             [](const auto& entry) { return entry.second != Activations::Float; });
}

WeightScaling scalingOf(const Encoding& encoding, const PreparedLayer& layer) {
  if (layer.products.size() != 1) return {};
  const Product& product = layer.products.front();
  WeightScaling scaling;
  if (const QdqPair* input = encoding.inputOf(product))
    scaling.inputs = spreadOverTaps(input->factors, product);
  if (const QdqPair* result = encoding.resultOf(product)) scaling.outputs = result->factors;
  return scaling;
}

std::optional<int64_t> pairedTapsOf(const LayerEncoding& layer, const PreparedLayer& prepared,
                                    const Target& target) {
  const Scheme& scheme = layer.scheme;
  const bool onCpu =
      target.formats.empty() && layer.form == WeightForm::Dequantize && layer.usesIntegerKernel();
  if (!onCpu || scheme.format != Format::Int8 || !scheme.isSymmetric() || scheme.reducedRange)
    return std::nullopt;
  const Product& product = prepared.products.front();
  // A depthwise kernel widens its operands before it multiplies them.
  const bool depthwise = product.groups == prepared.layout.channels && product.taps == prepared.layout.inner;
  return depthwise ? std::nullopt : std::optional(product.taps);
}

bool answerProblems(Encoding& encoding) {
  bool any = false;
  for (LayerEncoding& layer : encoding.layers) {
    if (!layer.weight || layer.weight->problem == EncodedWeight::Problem::None) continue;
    fallBack(layer, layer.weight->problem, encoding.prepared->network->opset());
    any = true;
  }
  return any;
}

// Layers with the same note share one warning.
void warnOfNotes(Encoding& encoding) {
  std::map<std::string, std::vector<std::string>> byNote;
  for (size_t i = 0; i < encoding.layers.size(); ++i) {
    if (!encoding.layers[i].note.empty())
      byNote[encoding.layers[i].note].push_back(encoding.model->layers[i].id.name);
  }
  for (const auto& [note, names] : byNote)
    encoding.warnings.push_back(fmt::format("{}: {}", listed(names), note));
}

}  // namespace

Quantizer::Quantizer(std::shared_ptr<const Model> model, const std::shared_ptr<const Samples>& samples,
                     bool trialRuns)
    : model_(std::move(model)),
      preparer_(model_, samples, trialRuns),
      calibrator_(preparer_, samples),
      encoder_(codesFit(*model_)),
      applied_(Remaking::Cheap, kPlansKept) {}

Encoding Quantizer::resolve(const Plan& plan, const Progress& progress, Preparation atLeast) const {
  const Preparation needed = preparationFor(plan, *model_);
  Encoding encoding{.model = model_, .target = &findTarget(plan.target)};
  encoding.prepared = preparer_.prepare(
      {needed.fold || atLeast.fold, std::max(needed.opset, atLeast.opset), atLeast.quick}, progress);
  const Samples& samples = calibrator_.samples();
  fitSchemes(encoding, plan, needed.fold ? preparer_.whyNotRunnable(samples, progress) : "");

  // Only encoding the weights shows some problems, and a layer that falls back changes its neighbours' pairs.
  do {
    encoding.nodes.clear();
    encoding.sourcePairs.clear();
    encoding.warnings = encoding.prepared->warnings;
    if (hasQdqPairs(encoding, plan)) placeQdqPairs(encoding, plan, calibrator_, equalizer_, progress);
    encodeWeights(encoding, progress);
  } while (answerProblems(encoding));
  if ((needed.calibrate || atLeast.calibrate) && !samples.synthetic)
    measureMeanErrors(encoding, *calibrator_.calibration(progress), encoder_);
  encodeBiases(encoding, encoder_);

  for (size_t i = 0; i < encoding.layers.size(); ++i) {
    const LayerEncoding& layer = encoding.layers[i];
    if (layer.weight || layer.equalized) encoding.layerOf[model_->layers[i].value] = i;
    if (layer.scheme.activations != Activations::Dynamic) continue;
    for (const Product& product : encoding.prepared->layers[i].products)
      encoding.nodes[product.node->output(0)].dynamic = true;
  }
  warnOfNotes(encoding);
  if (samples.synthetic && encoding.usesSamples()) {
    encoding.warnings.emplace_back(
        "Calibrated on synthetic inputs, which real data will not resemble. Give samples.");
  }
  return encoding;
}

// One request for each layer whose weights are quantized.
std::vector<WeightRequest> Quantizer::requestWeights(Encoding& encoding) const {
  std::vector<WeightRequest> requests;
  std::map<std::string, Interval> shared;
  for (size_t i = 0; i < encoding.layers.size(); ++i) {
    LayerEncoding& layer = encoding.layers[i];
    const PreparedLayer& prepared = encoding.prepared->layers[i];
    layer.weight = nullptr;
    if (prepared.users.empty()) continue;
    WeightScaling scaling = scalingOf(encoding, prepared);
    layer.equalized = !scaling.inputs.empty() || !scaling.outputs.empty();
    layer.values = scaledWeights(prepared.values, prepared.layout, scaling);
    if (layer.scheme.format == Format::Float) continue;
    requests.push_back({i, layer.values, prepared.layout, layer.scheme, std::nullopt,
                        std::move(scaling.inputs), pairedTapsOf(layer, prepared, *encoding.target),
                        std::ranges::all_of(prepared.products, &Product::biasNode)});
    if (layer.scheme.scaleGroup.empty() || !infoOf(layer.scheme.format).hasScale()) continue;
    const Interval own = encoder_.wholeRange(layer.values, layer.scheme).value_or(Interval{});
    Interval& all = shared[layer.scheme.scaleGroup];
    all = {std::min(all.low, own.low), std::max(all.high, own.high)};
  }
  for (WeightRequest& request : requests) {
    if (const auto group = shared.find(request.scheme.scaleGroup); group != shared.end())
      request.sharedRange = group->second;
  }
  return requests;
}

void Quantizer::encodeWeights(Encoding& encoding, const Progress& progress) const {
  std::vector<WeightRequest> missing = requestWeights(encoding);
  std::erase_if(missing, [&](const WeightRequest& request) {
    return (encoding.layers[request.owner].weight = encoder_.find(request)) != nullptr;
  });
  if (missing.empty()) return;

  Stage stage(progress, "Quantizing weights", std::ssize(missing));
  for (size_t start = 0; start < missing.size();) {
    std::vector<std::shared_ptr<const Hessian>> hessian;
    for (int64_t weights = 0; start + hessian.size() < missing.size();) {
      const WeightRequest& next = missing[start + hessian.size()];
      weights += next.values.size();
      if (weights > kWeightsAtOnce && !hessian.empty()) break;
      hessian.push_back(next.scheme.rounding == Rounding::Gptq ? calibrator_.hessian(next.owner, progress)
                                                               : nullptr);
    }
    parallelFor(std::ssize(hessian), [&](int64_t i) {
      const WeightRequest& request = missing[start + i];
      encoding.layers[request.owner].weight = encoder_.encode(request, hessian[i].get(), progress.silent());
      stage.advance();
    });
    start += hessian.size();
  }
}

std::shared_ptr<const AppliedPlan> Quantizer::apply(const Plan& plan, const Progress& progress,
                                                    Preparation atLeast) const {
  return applied_.get(
      fingerprint(identityOf(plan), atLeast.fold, atLeast.opset, atLeast.quick, atLeast.calibrate),
      [&] {
        Encoding encoding = resolve(plan, progress, atLeast);
        Network network = rewrite(*encoding.prepared->network, encoding);
        return AppliedPlan{std::move(encoding), std::move(network)};
      },
      [](const AppliedPlan& applied) { return heldBytes(applied.network); });
}

}  // namespace quantscope

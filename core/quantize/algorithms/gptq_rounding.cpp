#include "core/quantize/algorithms/gptq_rounding.h"

#include "core/quantize/algorithms/gptq.h"
#include "core/quantize/algorithms/rounding.h"
#include "core/quantize/algorithms/saturation.h"

namespace quantscope {
namespace {

constexpr int64_t kMostDraftedWeights = 1'000'000;  // which GPTQ rounds in under a second

EncodedWeight roundAlone(const Hessian& inputs, std::span<const float> values, const WeightRequest& request,
                         const Progress& progress) {
  std::optional<Hessian> centred;
  const Hessian& steering = request.hasBias ? centred.emplace(inputs.centred()) : inputs;
  return roundToward(values, values, request, inputs, steering, progress);
}

WeightEncoder::Rounder onFloatInputs(const WeightRequest& request, const Encoding& encoding,
                                     const AlgorithmContext& context) {
  const auto blocks = context.fit == Fit::Independent ? Hessian::Blocks::Small : Hessian::Blocks::Large;
  return
      [&, gathered = context.calibrator.hessian(*encoding.prepared, request.owner, blocks, context.guidance,
                                                context.progress)](std::span<const float> values) {
        // Equalization multiplies the weights by the factors, and so divides the inputs.
        std::vector<float> inverses = request.inputFactors;
        for (float& factor : inverses) factor = 1 / factor;
        std::optional<Hessian> scaled;
        const Hessian& inputs = inverses.empty() ? *gathered : scaled.emplace(gathered->scaled(inverses));
        if (context.fit != Fit::Independent) keepForDrafts(request, inputs, context.calibrator);
        return roundAlone(inputs, values, request, context.progress.silent());
      };
}

// Any fit's Hessian serves a draft, since the layers before hardly change it.
Fingerprint draftKeyOf(const WeightRequest& request) {
  return fingerprint("draft", request.values.identity, request.owner);
}

// Layers that are as in the earlier encoding keep their codes. Of the others, a few are rounded on their kept
// Hessians, and the rest to nearest. The model is never run.
void draft(Encoding& encoding, std::vector<WeightRequest> requests, const AlgorithmContext& context) {
  encoding.isDraft = !requests.empty();
  std::erase_if(requests, [&](const WeightRequest& request) {
    const LayerEncoding* earlier = context.earlier ? &context.earlier->layers[request.owner] : nullptr;
    return earlier && earlier->scheme == request.scheme &&
           earlier->values.identity == request.values.identity &&
           (encoding.layers[request.owner].weight = earlier->weight) != nullptr;
  });
  std::map<size_t, Hessian> hessians;
  int64_t weights = 0;
  for (WeightRequest& request : requests) {
    weights += request.values.size();
    auto kept =
        weights <= kMostDraftedWeights ? context.calibrator.keptHessian(draftKeyOf(request)) : std::nullopt;
    if (kept) hessians.emplace(request.owner, std::move(*kept));
    if (!kept) request.scheme.rounding = Rounding::Nearest;
  }
  encodeWeights(encoding, std::move(requests), context,
                [&](const WeightRequest& request) -> WeightEncoder::Rounder {
                  if (!hessians.contains(request.owner)) return nullptr;
                  return [&](std::span<const float> values) {
                    return roundAlone(hessians.at(request.owner), values, request, context.progress.silent());
                  };
                });
}

}  // namespace

EncodedWeight roundToward(std::span<const float> target, std::span<const float> values,
                          const WeightRequest& request, const Hessian& inputs, const Hessian& steering,
                          const Progress& progress) {
  const ChannelLayout& layout = request.layout;
  auto [grid, quantized] =
      request.pairedTaps ? roundByGptqOnGrid(target, layout, request.plainGrid(target), steering, progress)
                         : roundByGptq(target, layout, tile(layout, request.scheme.granularity),
                                       request.gridSettings(), steering, progress);
  if (request.pairedTaps) clampPairs(quantized.codes.fill<int8_t>(), layout, *request.pairedTaps);
  Tensor change = dequantize(quantized.codes, grid);
  EncodedWeight weight{.grid = std::move(grid),
                       .codes = keptCodes(quantized.codes, request.identity()),
                       .error = measureError(values, change.floats())};
  addScaled(values, -1, change.fill<float>());
  weight.outputShift = inputs.meanShift(change.floats(), layout);
  for (const double square : steering.meanSquareShift(change.floats(), layout)) weight.outputNoise += square;
  return weight;
}

void keepForDrafts(const WeightRequest& request, const Hessian& inputs, const Calibrator& calibrator) {
  if (request.values.size() <= kMostDraftedWeights) calibrator.keepHessian(draftKeyOf(request), inputs);
}

void roundWithGptq(Encoding& encoding, const AlgorithmContext& context) {
  std::vector<WeightRequest> requests = requestWeights(encoding, Rounding::Gptq, context.encoder);
  for (WeightRequest& request : requests) {
    request.fit = context.fit;
    request.guidance = context.guidance.identity;
  }
  if (context.fit == Fit::Draft) {
    draft(encoding, std::move(requests), context);
    return;
  }
  const auto isAlone = [&](const WeightRequest& request) {
    return context.fit == Fit::Independent || !encoding.prepared->layers[request.owner].isPointwise();
  };
  const auto others = std::ranges::stable_partition(requests, isAlone);
  if (context.fit != Fit::Independent) {
    const Fingerprint inputs =
        fingerprint(context.calibrator.samples().identity, encoding.prepared->variant().identity());
    for (WeightRequest& request : std::ranges::subrange(requests.begin(), others.begin()))
      request.upstream = inputs;
  }
  const auto rounderFor = [&](const WeightRequest& request) {
    return onFloatInputs(request, encoding, context);
  };
  encodeWeights(encoding, {requests.begin(), others.begin()}, context, rounderFor);
  if (!others.empty())
    encodeWeights(encoding, roundInSequence(encoding, {others.begin(), others.end()}, context), context,
                  rounderFor);
}

}  // namespace quantscope

#include "core/quantize/algorithms/rounding.h"

#include <map>

#include "core/base/parallel.h"
#include "core/formats/tiles.h"

namespace quantscope {
namespace {

// Small layers are encoded side by side, up to this many weights at once; a large one goes alone.
constexpr int64_t kWeightsAtOnce = 16'000'000;

WeightScaling scalingOf(const Encoding& encoding, const PreparedLayer& layer) {
  if (layer.products.size() != 1) return {};
  const Product& product = layer.products.front();
  WeightScaling scaling;
  if (const QdqPair* input = encoding.inputOf(product)) {
    for (const float factor : input->factors)
      scaling.inputs.insert(scaling.inputs.end(), product.taps, factor);
  }
  if (const QdqPair* result = encoding.resultOf(product)) scaling.outputs = result->factors;
  return scaling;
}

void shareScales(std::vector<WeightRequest>& requests, const WeightEncoder& encoder) {
  std::map<std::string, std::vector<WeightRequest*>> groups;
  for (WeightRequest& request : requests) {
    if (!request.scheme.scaleGroup.empty() && infoOf(request.scheme.format).hasScale())
      groups[request.scheme.scaleGroup].push_back(&request);
  }
  for (const auto& [name, members] : groups) {
    Interval range;
    std::optional<Interval> sums;
    for (const WeightRequest* member : members) {
      range = hull(range, encoder.wholeRange(member->values, member->scheme).value_or(Interval()));
      if (member->pairedTaps) sums = hull(sums.value_or(Interval()), encoder.wholePairSums(*member));
    }
    for (WeightRequest* member : members) {
      member->sharedRange = range;
      if (member->scheme.format == Format::Int8 && !member->scheme.reducedRange)
        member->sharedPairSums = sums;
    }
  }
}

}  // namespace

void roundToNearest(Encoding& encoding, const AlgorithmContext& context) {
  encodeWeights(encoding, requestWeights(encoding, Rounding::Nearest, context.encoder), context,
                [](const WeightRequest&) { return nullptr; });
}

std::vector<WeightRequest> requestWeights(Encoding& encoding, Rounding rounding,
                                          const WeightEncoder& encoder) {
  std::vector<WeightRequest> requests;
  for (size_t i = 0; i < encoding.layers.size(); ++i) {
    LayerEncoding& layer = encoding.layers[i];
    const PreparedLayer& prepared = encoding.prepared->layers[i];
    if (prepared.users.empty() || layer.scheme.rounding != rounding) continue;
    WeightScaling scaling = scalingOf(encoding, prepared);
    layer.equalized = !scaling.inputs.empty() || !scaling.outputs.empty();
    layer.values = scaledWeights(prepared.values, prepared.layout, scaling);
    if (layer.scheme.format == Format::Float) continue;
    const bool saturates = encoding.backend().saturates(layer.scheme, prepared);
    requests.push_back(
        {.owner = i,
         .values = layer.values,
         .layout = prepared.layout,
         .scheme = layer.scheme,
         .widened = layer.widened,
         .inputFactors = std::move(scaling.inputs),
         .pairedTaps = saturates ? std::optional(prepared.products.front().taps) : std::nullopt,
         .hasBias = std::ranges::all_of(prepared.products, &Product::biasNode)});
  }
  shareScales(requests, encoder);
  return requests;
}

void encodeWeights(Encoding& encoding, std::vector<WeightRequest> requests, const AlgorithmContext& context,
                   const std::function<WeightEncoder::Rounder(const WeightRequest&)>& rounderFor) {
  std::erase_if(requests, [&](const WeightRequest& request) {
    return (encoding.layers[request.owner].weight = context.encoder.find(request)) != nullptr;
  });
  if (requests.empty()) return;
  Stage stage(context.progress, "Quantizing weights", std::ssize(requests));
  for (size_t start = 0; start < requests.size();) {
    std::vector<WeightEncoder::Rounder> rounders;
    for (int64_t weights = 0; start + rounders.size() < requests.size();) {
      const WeightRequest& next = requests[start + rounders.size()];
      weights += next.values.size();
      if (weights > kWeightsAtOnce && !rounders.empty()) break;
      rounders.push_back(rounderFor(next));
    }
    parallelFor(std::ssize(rounders), [&](int64_t i) {
      const WeightRequest& request = requests[start + i];
      encoding.layers[request.owner].weight =
          context.encoder.encode(request, rounders[i], context.progress.silent());
      stage.advance();
    });
    start += rounders.size();
  }
}

}  // namespace quantscope

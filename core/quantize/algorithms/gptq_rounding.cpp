#include "core/quantize/algorithms/gptq_rounding.h"

#include "core/quantize/algorithms/gptq.h"
#include "core/quantize/algorithms/rounding.h"
#include "core/quantize/algorithms/saturation.h"

namespace quantscope {
namespace {

// Equalization multiplies the weights by the factors, and so divides the inputs.
EncodedWeight roundAlone(const Hessian& gathered, std::span<const float> values, const WeightRequest& request,
                         const Progress& progress) {
  std::vector<float> inverses = request.inputFactors;
  for (float& factor : inverses) factor = 1 / factor;
  std::optional<Hessian> scaled;
  const Hessian& inputs = inverses.empty() ? gathered : scaled.emplace(gathered.scaled(inverses));
  std::optional<Hessian> centred;
  const Hessian& steering = request.hasBias ? centred.emplace(inputs.centred()) : inputs;
  return roundToward(values, values, request, inputs, steering, progress);
}

class GptqRounding : public Algorithm {
 public:
  void apply(Encoding& encoding, const AlgorithmContext& context) const override {
    const auto blocks = context.quick ? Hessian::Blocks::Small : Hessian::Blocks::Large;
    const auto rounderFor = [&](const WeightRequest& request) {
      return [&, hessian = context.calibrator.hessian(*encoding.prepared, request.owner, blocks,
                                                      context.progress)](std::span<const float> values) {
        return roundAlone(*hessian, values, request, context.progress.silent());
      };
    };
    std::vector<WeightRequest> alone;
    std::vector<WeightRequest> inSequence;
    for (WeightRequest& request : requestWeights(encoding, Rounding::Gptq, context.encoder)) {
      request.quick = context.quick;
      const bool follows = !context.quick && encoding.prepared->layers[request.owner].isSolitary();
      (follows ? inSequence : alone).push_back(std::move(request));
    }
    encodeWeights(encoding, std::move(alone), context, rounderFor);
    if (!inSequence.empty())
      encodeWeights(encoding, roundInSequence(encoding, std::move(inSequence), context), context, rounderFor);
  }
};

}  // namespace

EncodedWeight roundToward(std::span<const float> target, std::span<const float> values,
                          const WeightRequest& request, const Hessian& inputs, const Hessian& steering,
                          const Progress& progress) {
  const ChannelLayout& layout = request.layout;
  auto [grid, quantized] =
      request.pairedTaps ? roundByGptqOnGrid(target, layout, request.plainGrid(target), steering, progress)
                         : roundByGptq(target, layout, tile(layout, request.scheme.granularity),
                                       gridSettingsOf(request.scheme), steering, progress);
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

std::unique_ptr<Algorithm> makeGptqRounding() {
  return std::make_unique<GptqRounding>();
}

}  // namespace quantscope

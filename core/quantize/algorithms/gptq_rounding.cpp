#include "core/quantize/algorithms/gptq.h"
#include "core/quantize/algorithms/rounding.h"

namespace quantscope {
namespace {

void measureOutputs(EncodedWeight& weight, std::span<const float> values, const WeightRequest& request,
                    const Hessian& hessian) {
  const ChannelLayout& layout = request.layout;
  Tensor change = dequantize(weight.codes.read(), weight.grid);
  std::ranges::transform(change.floats(), values, change.fill<float>().begin(), std::minus());
  weight.outputShift = hessian.meanShift(change.floats(), layout);
  const std::vector<double> squares = hessian.meanSquareShift(change.floats(), layout);
  for (size_t i = 0; i < squares.size(); ++i) {
    const double corrected = request.hasBias ? weight.outputShift[i] : 0;
    weight.outputNoise += std::max(0.0, squares[i] - corrected * corrected);
  }
}

EncodedWeight roundWith(const Hessian& gathered, std::span<const float> values, const WeightRequest& request,
                        const Progress& progress) {
  std::optional<Hessian> scaled;
  const Hessian& hessian =
      request.inputFactors.empty() ? gathered : scaled.emplace(gathered.scaled(request.inputFactors));
  std::optional<Hessian> centred;
  const Hessian& steering = request.hasBias ? centred.emplace(hessian.centred()) : hessian;
  const ChannelLayout& layout = request.layout;
  auto [grid, quantized] =
      request.pairedTaps ? roundByGptqOnGrid(values, layout, request.plainGrid(values), steering, progress)
                         : roundByGptq(values, layout, tile(layout, request.scheme.granularity),
                                       gridSettingsOf(request.scheme), steering, progress);
  EncodedWeight weight{.grid = std::move(grid),
                       .codes = keptCodes(quantized.codes, request.identity()),
                       .error = quantized.error};
  measureOutputs(weight, values, request, hessian);
  return weight;
}

class GptqRounding : public Algorithm {
 public:
  void apply(Encoding& encoding, const AlgorithmContext& context) const override {
    const auto rounderFor = [&](const WeightRequest& request) {
      return [&, hessian = context.calibrator.hessian(request.owner, context.progress)](
                 std::span<const float> values) {
        return roundWith(*hessian, values, request, context.progress.silent());
      };
    };
    encodeWeights(encoding, requestWeights(encoding, Rounding::Gptq, context.encoder), context, rounderFor);
  }
};

}  // namespace

std::unique_ptr<Algorithm> makeGptqRounding() {
  return std::make_unique<GptqRounding>();
}

}  // namespace quantscope

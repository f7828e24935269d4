#include "core/base/parallel.h"
#include "core/calibrate/unfold.h"
#include "core/quantize/algorithms/algorithm.h"

namespace quantscope {
namespace {

// What each weight of an output channel is multiplied by, on average; none where that is not known.
std::vector<float> meanWindow(const Encoding& encoding, const PreparedLayer& layer,
                              const Calibration& calibration) {
  const Product& product = layer.products.front();
  const auto seen = calibration.values.find(product.input());
  if (seen == calibration.values.end() || !seen->second.isSignal()) return {};
  const auto& [distribution, trailingAxes, shape, identity] = seen->second;
  const auto channels = distribution.channelMeans();
  if (trailingAxes != product.trailingAxes ||
      std::ssize(channels) * product.taps != product.groups * layer.layout.outer * layer.layout.inner)
    return {};
  const QdqPair* qdq = encoding.inputOf(product);
  const std::vector<float> coverage = tapCoverage(shape, product, layer.values.shape);
  std::vector<float> means;
  for (size_t channel = 0; channel < channels.size(); ++channel) {
    const float factor = qdq && !qdq->factors.empty() ? qdq->factors[channel] : 1;
    for (const float share : coverage)
      means.push_back(share * static_cast<float>(channels[channel].value) / factor);
  }
  return means;
}

}  // namespace

// Rounding to nearest shifts a channel's mean output. This finds the shifts from the inputs' calibrated
// means, for the layers whose bias can take them up.
void correctBiases(Encoding& encoding, const AlgorithmContext& context) {
  if (!encoding.calibrated || context.calibrator.samples().synthetic) return;
  const auto calibration = context.calibrator.calibration(context.progress);
  parallelFor(std::ssize(encoding.layers), [&](int64_t i) {
    LayerEncoding& layer = encoding.layers[i];
    const PreparedLayer& prepared = encoding.prepared->layers[i];
    if (!layer.weight || layer.weight->problem != EncodedWeight::Problem::None ||
        !layer.weight->outputShift.empty() || layer.form == WeightForm::Trainable || !prepared.dense ||
        prepared.products.size() != 1 || !prepared.products.front().biasNode)
      return;
    const std::vector<float> means = meanWindow(encoding, prepared, *calibration);
    if (!means.empty())
      layer.weight = context.encoder.withShiftFor(layer.weight, layer.values, prepared.layout, means);
  });
}

}  // namespace quantscope

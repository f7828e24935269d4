#include "core/quantize/biases.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/formats/convert.h"

namespace quantscope {
namespace {

Tensor floatBias(const Encoding& encoding, const LayerEncoding& layer, const Product& product) {
  const PreparedModel& model = *encoding.prepared;
  const Tensor stored =
      model.network->sourceOf(*model.index.constant(product.biasNode->input(product.biasInput))).read();
  const Tensor exact = toFloat32(stored);
  const QdqPair* result = encoding.resultOf(product);
  Tensor bias(ElementType::Float32, stored.shape());
  for (int64_t i = 0; i < bias.size(); ++i) {
    const float factor = result && !result->factors.empty() ? result->factors[i] : 1;
    const double shift =
        layer.weight && !layer.weight->outputShift.empty() ? layer.weight->outputShift[i] : 0;
    bias.fill<float>()[i] = exact.floats()[i] / factor - static_cast<float>(shift);
  }
  return convert(bias, stored.type());
}

// The runtime takes a bias's scale to be the input's times the weight's, whatever the file says.
Bias integerBias(const Bias& real, float inputScale, const std::vector<float>& weightScales) {
  Bias bias{.input = real.input, .values = Tensor(ElementType::Int32, {real.values.size()})};
  for (const float scale : weightScales) bias.scales.push_back(inputScale * scale);
  for (int64_t i = 0; i < real.values.size(); ++i) {
    const double code = static_cast<double>(real.values.floats()[i]) / bias.scales[i % bias.scales.size()];
    bias.values.fill<int32_t>()[i] = static_cast<int32_t>(std::nearbyint(code));
  }
  return bias;
}

void makeIntegers(Encoding& encoding, LayerEncoding& layer, const std::vector<const Product*>& products,
                  const WeightEncoder& encoder) {
  const auto biasOf = [&](const Product* product) -> Bias& {
    return *encoding.nodes.at(product->node->output(0)).bias;
  };
  std::vector<float> least(layer.weight->grid.kernelScales().size());
  for (const Product* product : products) {
    const float inputScale = encoding.inputOf(*product)->params.scale;
    const std::span<const float> values = biasOf(product).values.floats();
    if (std::isnan(extremes(values).low)) return;
    for (size_t i = 0; i < values.size(); ++i) {
      const float finest =
          std::max(std::abs(values[i]) / kLargestBiasCode, 2 * std::numeric_limits<float>::min());
      least[i % least.size()] = std::max(least[i % least.size()], finest / inputScale);
    }
  }
  layer.weight = encoder.withScalesFor(layer.weight, layer.values, least);
  for (const Product* product : products) {
    biasOf(product) = integerBias(biasOf(product), encoding.inputOf(*product)->params.scale,
                                  layer.weight->grid.kernelScales());
  }
}

}  // namespace

void encodeBias(Encoding& encoding, size_t layer, const WeightEncoder& encoder) {
  LayerEncoding& encoded = encoding.layers[layer];
  const PreparedLayer& prepared = encoding.prepared->layers[layer];
  const bool integers =
      encoded.scheme.isCalibrated() && encoded.weight && encoded.form == WeightForm::Dequantize &&
      (encoded.kernelScheme().hasKernelWeights() || encoding.backend().takesWholeGraphs()) &&
      prepared.dense && !encoding.backend().qdq.floatBias;
  const bool shifted = encoded.weight && !encoded.weight->outputShift.empty();
  if (!integers && !encoded.equalized && !shifted) return;

  std::vector<const Product*> ownBiases;
  for (const Product& product : prepared.products) {
    if (!product.biasNode) continue;
    encoding.nodes[product.biasNode->output(0)].bias = {product.biasInput,
                                                        floatBias(encoding, encoded, product)};
    if (product.biasNode == product.node && !product.nested) ownBiases.push_back(&product);
  }
  if (integers && !ownBiases.empty()) makeIntegers(encoding, encoded, ownBiases, encoder);
}

void encodeBiases(Encoding& encoding, const WeightEncoder& encoder) {
  for (size_t i = 0; i < encoding.layers.size(); ++i) encodeBias(encoding, i, encoder);
}

}  // namespace quantscope

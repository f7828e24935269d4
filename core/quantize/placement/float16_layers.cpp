#include "core/quantize/placement/float16_layers.h"

namespace quantscope {

std::vector<std::string> integerKernelsWithFloatResults(const Encoding& encoding) {
  std::vector<std::string> results;
  for (size_t i = 0; i < encoding.layers.size(); ++i) {
    const LayerEncoding& layer = encoding.layers[i];
    for (const Product& product : encoding.prepared->layers[i].products) {
      if (layer.fused || layer.activationsOf(product) == Activations::Dynamic)
        results.push_back(product.node->output(0));
      if (layer.fused) results.push_back(product.biasNode->output(0));
    }
  }
  return results;
}

void storeFloatsAsFloat16(Encoding& encoding, const Plan& plan) {
  const auto isInFloat16 = [&](const onnx::NodeProto* user) {
    const auto found = encoding.precisions->byResult.find(user->output(0));
    return found != encoding.precisions->byResult.end() && found->second == Precision::Float16;
  };
  for (size_t i = 0; i < encoding.layers.size(); ++i) {
    LayerEncoding& layer = encoding.layers[i];
    const PreparedLayer& prepared = encoding.prepared->layers[i];
    if (layer.scheme.format != Format::Float || prepared.users.empty() ||
        prepared.values.type != ElementType::Float32 || prepared.values.size() < plan.minElements ||
        !std::ranges::all_of(prepared.users, isInFloat16))
      continue;
    layer.scheme.format = Format::Fp16;
    layer.form = WeightForm::Unpacked;
  }
}

}  // namespace quantscope

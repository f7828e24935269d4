#include "core/quantize/encoding.h"

#include <algorithm>

namespace quantscope {

Fingerprint identityOf(const QdqPair& qdq) {
  return fingerprint(qdq.type, qdq.params.scale, qdq.params.zeroPoint,
                     contentFingerprint<float>(qdq.factors));
}

ElementType codeTypeOf(Activations type) {
  switch (type) {
    case Activations::Int8:
      return ElementType::Int8;
    case Activations::UInt16:
      return ElementType::UInt16;
    case Activations::Int16:
      return ElementType::Int16;
    default:
      return ElementType::UInt8;
  }
}

QuantParams activationParams(Interval covered, Activations type, const Backend& backend) {
  const int levels = 1 << bitsOf(codeTypeOf(type));
  const int lowest = type == Activations::Int8 || type == Activations::Int16 ? -levels / 2 : 0;
  return paramsFor(covered, lowest, lowest + levels - 1, backend.qdq.symmetricActivations);
}

Kernel LayerEncoding::kernel() const {
  if (usesIntegerKernel()) return scheme.isCalibrated() ? Kernel::Integer : Kernel::Dynamic;
  if (packing && !packing.roundsInput) return Kernel::PackedInFloat;
  if (packing)
    return packing.bits == 8 ? Kernel::Packed8 : packing.bits == 4 ? Kernel::Packed4 : Kernel::Packed2;
  const FormatInfo& format = infoOf(scheme.format);
  if (!format.hasScale() || form == WeightForm::Unpacked) return Kernel::Float;
  const bool fuses =
      format.bits == 4 && scheme.granularity.kind == Granularity::Kind::Block && !scheme.isCalibrated();
  return fuses ? Kernel::Packed4 : Kernel::Dequantizing;
}

void Encoding::indexChanges() {
  for (size_t i = 0; i < layers.size(); ++i) indexChange(i);
}

void Encoding::indexChange(size_t layer) {
  const LayerEncoding& own = layers[layer];
  const std::string& name = model->layers[layer].value;
  if (own.weight || own.equalized) layerOf[name] = layer;
  if (!own.weight) return;
  for (const Product& product : prepared->layers[layer].products) {
    const bool dynamic = own.activationsOf(product) == Activations::Dynamic;
    if (!dynamic && !own.packing && !own.fused) continue;
    nodes[product.node->output(0)].dynamic = dynamic;
    for (const onnx::NodeProto* part : {product.node, own.fused ? product.biasNode : nullptr}) {
      if (!part) continue;
      NodeEncoding& node = nodes[part->output(0)];
      node.fused = own.fused;
      node.weight = name;
    }
  }
}

bool Encoding::usesSamples() const {
  return fitsWeights() ||
         std::ranges::any_of(layers, [](const LayerEncoding& layer) { return layer.scheme.isCalibrated(); });
}

bool Encoding::fitsWeights() const {
  return std::ranges::any_of(
      layers, [](const LayerEncoding& layer) { return layer.scheme.rounding == Rounding::Gptq; });
}

const QdqPair* Encoding::inputOf(const Product& product) const {
  const auto node = nodes.find(product.node->output(0));
  return node == nodes.end() || node->second.reads.empty()
             ? nullptr
             : node->second.reads[product.activationInput].get();
}

const QdqPair* Encoding::resultOf(const Product& product) const {
  const auto qdq = sourcePairs.find(product.result());
  return qdq == sourcePairs.end() ? nullptr : qdq->second.get();
}

}  // namespace quantscope

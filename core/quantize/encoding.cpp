#include "core/quantize/encoding.h"

#include <algorithm>

namespace quantscope {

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

bool Encoding::usesSamples() const {
  return std::ranges::any_of(layers, [](const LayerEncoding& layer) {
    return layer.scheme.isCalibrated() || layer.scheme.rounding == Rounding::Gptq;
  });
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

bool hasKernelWeights(const Scheme& scheme) {
  const FormatInfo& format = infoOf(scheme.format);
  return format.coding == Coding::Integer && format.bits == 8 &&
         scheme.granularity.kind != Granularity::Kind::Block;
}

}  // namespace quantscope

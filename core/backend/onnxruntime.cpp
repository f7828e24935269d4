#include "core/backend/onnxruntime.h"

#include <algorithm>
#include <bit>

#include "core/prepare/prepared_model.h"

namespace quantscope {
namespace {

using Kind = Granularity::Kind;

// MatMulNBits takes in the DequantizeLinear, and rounds the activations to int8 in blocks. That error hides
// under the weights' at 4 bits but not at 8, and it wipes out the small values of an input of wide range.
bool fusesHarmlessly(const FormCase& weight) {
  const Scheme& scheme = weight.scheme;
  const auto& [kind, blockSize] = scheme.granularity;
  return infoOf(scheme.format).bits == 4 && weight.plainMatrix &&
         (weight.evenInputs || scheme.activations != Activations::Float) && kind == Kind::Block &&
         blockSize >= kSmallestPackedBlock && std::has_single_bit<uint64_t>(blockSize) &&
         weight.layout.outer > 1 && !weight.hasPartialBlock();
}

}  // namespace

// A scale for each channel serves blocks of any size. Those that need no padding come first.
int64_t packedBlockSize(const Granularity& granularity, int64_t width) {
  constexpr int64_t kQuickestBlock = 128;
  if (granularity.kind == Kind::Block) return granularity.blockSize;
  return std::clamp(width & -width, kSmallestPackedBlock, kQuickestBlock);
}

OnnxRuntime::OnnxRuntime() {
  name = "onnxruntime";
  runtime = "ONNX Runtime";
  qdq = {.bytesAsCodes = true, .barriers = true};
  runsHere = true;
}

// A DequantizeLinear that no kernel absorbs runs anew at each inference. Unpacked, a lookup decodes just its
// rows, and all else is decoded once, at load.
WeightForm OnnxRuntime::formOf(const FormCase& weight) const {
  const Scheme& scheme = weight.scheme;
  const double bits = infoOf(scheme.format).bits;
  const bool onIntegers = scheme.activations != Activations::Float && bits == 8;
  if (weight.wanted == WeightForm::Trainable && (!onIntegers || scheme.isCalibrated()))
    return WeightForm::Trainable;
  if (weight.lookedUp || !weight.direct) return WeightForm::Unpacked;
  if (onIntegers) return WeightForm::Dequantize;
  if (!weight.wanted) return fusesHarmlessly(weight) ? WeightForm::Dequantize : WeightForm::Unpacked;
  const bool fused = bits == 4 && scheme.granularity.kind == Kind::Block;
  return weight.amidIntegers && !fused ? WeightForm::Unpacked : *weight.wanted;
}

void OnnxRuntime::fitToKernels(Scheme& scheme, const PreparedLayer& layer, Diagnostics& notes) const {
  const FormatInfo& format = infoOf(scheme.format);
  if (scheme.granularity.kind == Kind::Block && scheme.granularity.blockSize > kLargestPackedBlock &&
      format.canDequantize() && format.bits <= 8) {
    notes.push_back(
        {Diagnostic::Kind::Substitute,
         "ONNX Runtime computes wrongly with blocks of more than 256, so blocks of 256 are used."});
    scheme.granularity.blockSize = kLargestPackedBlock;
  }
  if (scheme.activations != Activations::Float && obstacleToIntegers(scheme, &layer).empty() &&
      layer.products.front().isConvolution() && !scheme.isSymmetric() &&
      scheme.granularity.kind == Kind::Channel) {
    notes.push_back(
        {Diagnostic::Kind::Substitute,
         "The weights are symmetric, since an integer convolution takes one zero point for all channels."});
    scheme.symmetry = Symmetry::Symmetric;
  }
}

std::string OnnxRuntime::obstacleToIntegers(const Scheme& scheme, const PreparedLayer* layer) const {
  if (scheme.hasWideActivations()) return "ONNX Runtime's CPU kernels take no 16-bit activations";
  if (!scheme.hasKernelWeights()) {
    const bool inBytes = scheme.format == Format::Int8 || scheme.format == Format::UInt8;
    return inBytes ? "integer kernels take no blocks" : "integer kernels need int8 or uint8 weights";
  }
  if (scheme.activations == Activations::Int8 && scheme.format == Format::UInt8)
    return "no kernel multiplies int8 activations by uint8 weights";
  if (!layer) return {};
  for (const Product& product : layer->products) {
    if (product.isTransposedConvolution()) return "ConvTranspose has no integer kernel";
    if (product.activationInput != 0 || !layer->dense)
      return "integer kernels need a matrix as the second operand";
    const bool scales =
        floatAttribute(*product.node, "alpha", 1) != 1 || floatAttribute(*product.node, "beta", 1) != 1;
    if (!product.isConvolution() && (scales || product.addsOtherThanBias()))
      return "its Gemm scales its terms, or adds something other than a bias";
  }
  return {};
}

// Codes are widened at load to the next width that has a kernel. Those of 2 and of 8 bits are quick only if
// they round their input, and the former only in float32 and not in the smallest blocks.
Packing OnnxRuntime::packingOf(const Scheme& scheme, const PreparedLayer& layer, bool mayRoundInput) const {
  const FormatInfo& format = infoOf(scheme.format);
  const int64_t size = packedBlockSize(scheme.granularity, layer.layout.outer * layer.layout.inner);
  if (!layer.packable || scheme.activations != Activations::Float || format.coding != Coding::Integer ||
      format.bits < 2 || !std::has_single_bit<uint64_t>(size) || size < kSmallestPackedBlock ||
      size > kLargestPackedBlock)
    return {};
  if (format.bits == 2 && mayRoundInput && size > kSmallestPackedBlock &&
      layer.values.type == ElementType::Float32)
    return {2, true};
  if (format.bits <= 4) return {4, mayRoundInput};
  return format.bits <= 8 && mayRoundInput ? Packing{8, true} : Packing();
}

// Left to itself, it adds a transformer's biases in passes of their own.
bool OnnxRuntime::fusesBias(const Scheme& scheme, const PreparedLayer& layer) const {
  if (scheme.activations != Activations::UInt8 || !layer.afterNormalization || !layer.isSolitary())
    return false;
  const Product& product = layer.products.front();
  return product.isPlain() && product.biasNode && product.biasNode != product.node;
}

// It hands any 8-bit weights beside 8-bit activations to an integer kernel.
bool OnnxRuntime::misreads(const Scheme& scheme, const PreparedLayer& layer) const {
  if (!scheme.isCalibrated() || scheme.hasWideActivations() || infoOf(scheme.format).bits != 8) return false;
  const Product& product = layer.products.front();
  return !product.isTransposedConvolution() &&
         (!scheme.hasKernelWeights() || !layer.dense || product.activationInput != 0);
}

// Whatever stands in the way of one product's integer kernel, the runtime may find one for another.
bool OnnxRuntime::saturates(const Scheme& scheme, const PreparedLayer& layer) const {
  if (scheme.activations == Activations::Float || scheme.hasWideActivations() || !layer.dense) return false;
  const Product& product = layer.products.front();
  // A depthwise kernel widens its operands before it multiplies them.
  const bool depthwise = product.isConvolution() && product.groups == layer.layout.channels &&
                         product.taps == layer.layout.inner;
  return scheme.format == Format::Int8 && scheme.hasKernelWeights() && !scheme.reducedRange &&
         product.activationInput == 0 && !depthwise;
}

OnGpu::OnGpu() {
  qdq = {};
  runsHere = false;
}

WeightForm OnGpu::formOf(const FormCase& weight) const {
  return weight.wanted.value_or(WeightForm::Unpacked);
}

// The kernel for 8 bits is younger than the other, so it is used only for blocks, which ask for it.
Packing OnGpu::packingOf(const Scheme& scheme, const PreparedLayer& layer, bool /*mayRoundInput*/) const {
  const int bits = OnnxRuntime::packingOf(scheme, layer, true).bits;
  if (bits == 0 || (bits == 8 && scheme.granularity.kind != Kind::Block)) return {};
  return {std::max(bits, 4), false};
}

const Backend& onnxRuntimeBackend() {
  static const OnnxRuntime kBackend = [] {
    OnnxRuntime onCpu;
    onCpu.costs = &onnxRuntimeCpuCosts();
    onCpu.foldsBeforeFusing = true;
    return onCpu;
  }();
  return kBackend;
}

}  // namespace quantscope

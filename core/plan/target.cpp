#include "core/plan/target.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>

#include "core/base/error.h"
#include "core/base/text.h"

namespace quantscope {
namespace {

constexpr Granularity kPerTensor{Granularity::Kind::Tensor};

std::vector<Target> makeTargets() {
  using enum Format;
  return {
      {.name = "portable",
       .description = "int8 weights behind DequantizeLinear, float activations",
       .equalize = true},
      {.name = "storage",
       .description = "Weights only, unpacked once at load: a small file at float speed",
       .weightForm = WeightForm::Unpacked},
      {.name = "server",
       .description = "int8 weights and uint8 activations, on ONNX Runtime's integer kernels",
       .defaults = {.activations = Activations::UInt8},
       .advisedSamples = 64,
       .equalize = true},
      {.name = "mobile",
       .description = "Asymmetric 8-bit weights and activations",
       .defaults = {.format = UInt8, .symmetry = Symmetry::Asymmetric, .activations = Activations::UInt8},
       .advisedSamples = 64,
       .equalize = true},
      {.name = "web",
       .description = "Asymmetric 8-bit weights and activations, one scale for each tensor",
       .defaults = {.format = UInt8,
                    .symmetry = Symmetry::Asymmetric,
                    .granularity = kPerTensor,
                    .activations = Activations::UInt8},
       .advisedSamples = 64,
       .equalize = true},
      {.name = "edge",
       .description = "Symmetric int8 weights with one scale for each tensor, float activations",
       .defaults = {.symmetry = Symmetry::Symmetric, .granularity = kPerTensor}},
      {.name = "tensorrt",
       .description = "Symmetric int8 weights and activations with float biases, for NVIDIA TensorRT",
       .defaults = {.symmetry = Symmetry::Symmetric, .activations = Activations::Int8},
       .advisedSamples = 128,
       .symmetricActivations = true,
       .floatBias = true,
       .formats = {Int8, Int4, Fp8E4M3, Fp4, Fp16, Bf16, Float},
       .activations = {Activations::Float, Activations::Int8},
       .symmetricWeightsOnly = true,
       .blockFormats = {Int4, Fp4},
       .limitReason =
           "TensorRT takes only symmetric int8, int4, fp8e4m3 and fp4 weights besides plain floats, "
           "blocks only at 4 bits, and int8 or float activations."},
      {.name = "npu",
       .description = "uint8 weights and uint16 activations, for Qualcomm's QNN and similar accelerators",
       .defaults = {.format = UInt8, .activations = Activations::UInt16},
       .advisedSamples = 64,
       .formats = {UInt8, Int8, Int16, UInt4, Int4, Fp16, Float},
       .activations = {Activations::Float, Activations::UInt8, Activations::UInt16},
       .blockFormats = {UInt8, Int8, UInt4, Int4},
       .limitReason = "QNN takes only integer weights of 4, 8 or 16 bits besides fp16 and float, blocks only "
                      "up to 8 bits, and uint8, uint16 or float activations."},
      {.name = "transformers",
       .description = "int4 weights in blocks of 64, in the form that ONNX Runtime fuses",
       .defaults = {.format = Int4, .granularity = {Granularity::Kind::Block, 64}}},
      {.name = "extreme",
       .description = "The lowest widths: 2-bit, ternary and binary weights, unpacked once at load",
       .defaults = {.format = Int2},
       .weightForm = WeightForm::Unpacked},
      {.name = "training",
       .description = "Float weights behind Q/DQ pairs, to go on with quantization-aware training",
       .defaults = {.activations = Activations::UInt8,
                    .activationRange = RangeMethod{RangeMethod::Kind::MovingAverage, 0.9}},
       .weightForm = WeightForm::Trainable,
       .advisedSamples = 64},
  };
}

template <class Value>
bool allows(const std::vector<Value>& allowed, Value value) {
  return allowed.empty() || std::ranges::find(allowed, value) != allowed.end();
}

// Orders widths by their ratio to the wanted one; of two equally far, the wider comes first.
std::pair<double, bool> widthDistance(double wanted, double bits) {
  return {std::max(wanted, bits) / std::min(wanted, bits), bits < wanted};
}

Format nearestFormat(Format format, const std::vector<Format>& allowed) {
  const FormatInfo& wanted = infoOf(format);
  return std::ranges::min(allowed, {}, [&](Format candidate) {
    const FormatInfo& info = infoOf(candidate);
    return std::tuple(widthDistance(wanted.bits, info.bits), info.coding != wanted.coding,
                      info.isUnsigned() != wanted.isUnsigned());
  });
}

// Dynamic counts as float, the only other choice that needs no samples.
int widthOf(Activations activations) {
  using enum Activations;
  if (activations == UInt8 || activations == Int8) return 8;
  return activations == UInt16 || activations == Int16 ? 16 : 32;
}

}  // namespace

std::span<const Target> targetTable() {
  static const std::vector<Target> kTargets = makeTargets();
  return kTargets;
}

const Target& findTarget(std::string_view name) {
  const std::string wanted = lowercase(trimmed(name));
  std::vector<std::string_view> names;
  for (const Target& target : targetTable()) {
    if (target.name == wanted) return target;
    names.push_back(target.name);
  }
  throw InputError(fmt::format("\"{}\" is not a target. Choose one of {}.", name, fmt::join(names, ", ")));
}

Scheme constrain(const Scheme& scheme, const Target& target) {
  Scheme result = scheme;
  if (!allows(target.formats, scheme.format)) result.format = nearestFormat(scheme.format, target.formats);
  if (target.symmetricWeightsOnly && !result.isSymmetric()) result.symmetry = Symmetry::Symmetric;
  const bool hasBlocks =
      result.granularity.kind == Granularity::Kind::Block && infoOf(result.format).hasScale();
  if (hasBlocks && !allows(target.blockFormats, result.format)) result.granularity = {};
  if (!allows(target.activations, scheme.activations)) {
    result.activations = std::ranges::min(target.activations, {}, [&](Activations candidate) {
      return widthDistance(widthOf(scheme.activations), widthOf(candidate));
    });
  }
  return result;
}

}  // namespace quantscope

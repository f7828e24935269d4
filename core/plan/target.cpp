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
       .backend = "tensorrt",
       .advisedSamples = 128},
      {.name = "npu",
       .description = "uint8 weights and uint16 activations, for Qualcomm's QNN and similar accelerators",
       .defaults = {.format = UInt8, .activations = Activations::UInt16},
       .backend = "qnn",
       .advisedSamples = 64},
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

}  // namespace quantscope

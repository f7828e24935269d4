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
       .place = "Anywhere",
       .description = "For any runtime, with no samples: int8 weights, in a form that keeps the float speed "
                      "and the previewed error.",
       .equalize = true},
      {.name = "storage",
       .place = "Anywhere, as a small download",
       .description = "For small downloads: weights of any format are unpacked once at load, and run at "
                      "float speed.",
       .isRare = true,
       .weightForm = WeightForm::Unpacked},
      {.name = "server",
       .place = "A server or desktop CPU",
       .description =
           "For ONNX Runtime on a CPU: int8 weights and uint8 activations, on its integer kernels.",
       .defaults = {.activations = Activations::UInt8},
       .advisedSamples = 64,
       .equalize = true,
       .runtimeOperators = true},
      {.name = "openvino",
       .place = "An Intel processor, in OpenVINO",
       .description = "For OpenVINO on Intel processors: int8 weights and uint8 activations, on its integer "
                      "kernels.",
       .isRare = true,
       .defaults = {.activations = Activations::UInt8},
       .backend = "openvino",
       .advisedSamples = 64,
       .equalize = true},
      {.name = "mobile",
       .place = "A phone",
       .description = "For ONNX Runtime on phones: symmetric int8 weights, with uint8 activations for its "
                      "CPU kernels and NNAPI, or int8 ones for XNNPACK.",
       .defaults = {.symmetry = Symmetry::Symmetric, .activations = Activations::UInt8},
       .backend = "mobile",
       .advisedSamples = 64,
       .equalize = true},
      {.name = "web",
       .place = "A browser, on its CPU",
       .description = "For ONNX Runtime Web on WebAssembly: uint8 weights and activations, with one scale "
                      "for each tensor.",
       .defaults = {.format = UInt8,
                    .symmetry = Symmetry::Asymmetric,
                    .granularity = kPerTensor,
                    .activations = Activations::UInt8},
       .backend = "wasm",
       .advisedSamples = 64,
       .equalize = true},
      {.name = "webgpu",
       .place = "A browser, on its GPU",
       .description = "For ONNX Runtime Web on a GPU: int8 or 4-bit weights for a small download, and float "
                      "activations.",
       .backend = "webgpu",
       .runtimeOperators = true},
      {.name = "cuda",
       .place = "An NVIDIA GPU",
       .description =
           "For ONNX Runtime on NVIDIA GPUs: float16 throughout, with symmetric 4- or 8-bit matrices "
           "in blocks if you ask for them.",
       .defaults = {.format = Fp16,
                    .symmetry = Symmetry::Symmetric,
                    .granularity = {Granularity::Kind::Block, 32},
                    .rounding = Rounding::Automatic},
       .precision = Precision::Float16,
       .backend = "cuda",
       .highPrecisionEmbeddings = true,
       .runtimeOperators = true},
      {.name = "edge",
       .place = "A small device, by a converter",
       .description = "For converters to small devices: symmetric int8 weights behind DequantizeLinear, with "
                      "one scale for each tensor.",
       .isRare = true,
       .defaults = {.symmetry = Symmetry::Symmetric, .granularity = kPerTensor},
       .weightForm = WeightForm::Dequantize},
      {.name = "tensorrt",
       .place = "An NVIDIA GPU, in TensorRT",
       .description =
           "For TensorRT on NVIDIA GPUs: symmetric int8 weights and activations, with float biases.",
       .defaults = {.symmetry = Symmetry::Symmetric, .activations = Activations::Int8},
       .backend = "tensorrt",
       .advisedSamples = 128},
      {.name = "npu",
       .place = "A Qualcomm NPU",
       .description = "For Qualcomm's Hexagon NPU through QNN: fixed shapes, int8 weights, and uint16 "
                      "activations at every operator.",
       .isRare = true,
       .defaults = {.symmetry = Symmetry::Symmetric, .activations = Activations::UInt16},
       .backend = "qnn",
       .advisedSamples = 64},
      {.name = "transformers",
       .place = "A CPU or onnxruntime-genai",
       .description =
           "For transformers in ONNX Runtime: int4 weights in blocks and int8 embeddings and heads, on its "
           "packed kernels.",
       .defaults = {.format = Int4,
                    .symmetry = Symmetry::Asymmetric,
                    .granularity = {Granularity::Kind::Block, 32},
                    .rounding = Rounding::Automatic},
       .highPrecisionEmbeddings = true,
       .runtimeOperators = true},
      {.name = "extreme",
       .place = "Anywhere, at any loss",
       .description = "For the smallest file at any cost: 2-bit, ternary and binary weights, unpacked once "
                      "at load.",
       .isRare = true,
       .defaults = {.format = Int2},
       .weightForm = WeightForm::Unpacked},
      {.name = "training",
       .place = "Further training",
       .description = "For quantization-aware training: float weights behind Q/DQ pairs.",
       .isRare = true,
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

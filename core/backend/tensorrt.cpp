#include "core/backend/backend.h"
#include "core/prepare/prepared_model.h"

namespace quantscope {
namespace {

constexpr int64_t kSmallBlock = 64;
constexpr int64_t kLargeBlock = 128;

// Explicit quantization. It has no fp4 here: ONNX Runtime, which previews every file, cannot read that type.
class TensorRt : public Backend {
 public:
  TensorRt() {
    using enum Format;
    name = "tensorrt";
    runtime = "TensorRT";
    limits = {.formats = {Int8, Int4, Fp8E4M3, Fp16, Bf16, Float},
              .activations = {Activations::Float, Activations::Int8},
              .blockFormats = {Int4},
              .blockSizes = {kSmallBlock, kLargeBlock},
              .symmetricWeightsOnly = true,
              .reason =
                  "TensorRT takes only symmetric weights: int8 and fp8e4m3 without blocks, int4 in blocks of "
                  "64 or 128, or plain floats. Its activations are int8 or float."};
    qdq = {.reach = QdqRules::Reach::Inputs,
           .symmetricActivations = true,
           .floatBias = true,
           .floatScales = true};
  }

  bool isProvider(std::string_view provider) const override {
    return provider == "TensorrtExecutionProvider" || provider == "NvTensorRTRTXExecutionProvider";
  }

  void fitToKernels(Scheme& scheme, const PreparedLayer& layer, Diagnostics& notes) const override {
    if (scheme.format == Format::Int4) fitBlocks(scheme, layer, notes);
    if (scheme.isCalibrated() && (scheme.format == Format::Int4 || scheme.format == Format::Fp8E4M3)) {
      notes.push_back({Diagnostic::Kind::Substitute,
                       "Activations stay float: TensorRT multiplies int8 ones only by int8 weights."});
      scheme.activations = Activations::Float;
    }
  }

 private:
  static void fitBlocks(Scheme& scheme, const PreparedLayer& layer, Diagnostics& notes) {
    const auto multiplies = [](const onnx::NodeProto* user) {
      return computesBy(*user, Arithmetic::MatrixProduct);
    };
    const int64_t length = layer.layout.outer * layer.layout.inner;
    if (!layer.direct || layer.values.shape.size() != 2 || !std::ranges::all_of(layer.users, multiplies) ||
        length % kSmallBlock != 0 || !scheme.scaleGroup.empty()) {
      notes.push_back(
          {Diagnostic::Kind::Substitute,
           "TensorRT takes int4 only for a matrix product in whole blocks of 64 or 128, so int8 is "
           "used."});
      scheme.format = Format::Int8;
      if (scheme.granularity.kind == Granularity::Kind::Block) scheme.granularity = {};
      return;
    }
    // A block that spans its whole channel has been restated as a scale for each channel.
    const int64_t wanted =
        scheme.granularity.kind == Granularity::Kind::Block ? scheme.granularity.blockSize : length;
    if (length % wanted != 0) {
      notes.push_back(
          {Diagnostic::Kind::Substitute, "TensorRT takes only whole blocks, so blocks of 64 are used."});
    }
    scheme.granularity = {Granularity::Kind::Block, length % wanted == 0 ? wanted : kSmallBlock};
  }
};

}  // namespace

const Backend& tensorRtBackend() {
  static const TensorRt kBackend;
  return kBackend;
}

}  // namespace quantscope

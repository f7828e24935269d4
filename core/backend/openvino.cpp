#include "core/backend/onnxruntime.h"
#include "core/prepare/prepared_model.h"

namespace quantscope {
namespace {

// It turns each pair into a FakeQuantize, and moves those onto its integer kernels by itself.
class OpenVino : public Backend {
 public:
  OpenVino() {
    name = "openvino";
    runtime = "OpenVINO";
    limits = {.activations = {Activations::Float, Activations::UInt8, Activations::Int8},
              .reason = "OpenVINO's integer kernels take only calibrated 8-bit activations."};
    qdq = {.reach = QdqRules::Reach::Inputs, .floatBias = true};
    adapter = "quantscope.prove_openvino";
  }

  bool isProvider(std::string_view provider) const override {
    return provider == "OpenVINOExecutionProvider";
  }

  // Its importer refuses a block that is not full.
  WeightForm formOf(const FormCase& weight) const override {
    const FormatInfo& format = infoOf(weight.scheme.format);
    const bool onKernels = format.coding == Coding::Integer && format.bits <= 8;
    return onKernels && weight.direct && !weight.lookedUp && !weight.hasPartialBlock()
               ? WeightForm::Dequantize
               : WeightForm::Unpacked;
  }

  std::string obstacleToIntegers(const Scheme& scheme, const PreparedLayer* layer) const override {
    if (!scheme.hasKernelWeights()) return "integer kernels need int8 or uint8 weights, not in blocks";
    if (layer && layer->products.front().activationInput != 0)
      return "integer kernels need the weights as the second operand";
    return {};
  }

  // On x86 its kernels are built from the same instructions.
  bool saturates(const Scheme& scheme, const PreparedLayer& layer) const override {
    return onnxRuntimeBackend().saturates(scheme, layer);
  }
};

}  // namespace

const Backend& openVinoBackend() {
  static const OpenVino kBackend;
  return kBackend;
}

}  // namespace quantscope

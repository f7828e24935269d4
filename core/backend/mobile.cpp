#include "core/backend/onnxruntime.h"

namespace quantscope {
namespace {

// ONNX Runtime on a phone. What XNNPACK and NNAPI decline runs on its own CPU kernels, so nothing is ruled
// out.
class Mobile : public OnnxRuntime {
 public:
  Mobile() {
    name = "mobile";
    runtime = "ONNX Runtime Mobile";
  }

  bool isProvider(std::string_view provider) const override {
    return provider == "XnnpackExecutionProvider" || provider == "NnapiExecutionProvider";
  }

  void fitToKernels(Scheme& scheme, const PreparedLayer& layer, Diagnostics& notes) const override {
    OnnxRuntime::fitToKernels(scheme, layer, notes);
    if (scheme.isCalibrated() && scheme.hasKernelWeights() &&
        scheme.granularity.kind == Granularity::Kind::Channel &&
        (scheme.format != Format::Int8 || !scheme.isSymmetric())) {
      notes.push_back(
          {Diagnostic::Kind::Runtime,
           "XNNPACK and NNAPI take a scale for each channel only with symmetric int8 weights, and "
           "will leave these to the CPU kernels."});
    }
  }
};

}  // namespace

const Backend& mobileBackend() {
  static const Mobile kBackend;
  return kBackend;
}

}  // namespace quantscope

#include "core/backend/onnxruntime.h"

namespace quantscope {
namespace {

class WebGpu : public OnGpu {
 public:
  WebGpu() {
    name = "webgpu";
    runtime = "ONNX Runtime Web on WebGPU";
    limits = {.activations = {Activations::Float},
              .reason = "WebGPU has no kernels for quantized activations, so they stay float."};
    // From 32 tokens on, MultiHeadAttention is wrong by a tenth on Mesa's software device (plug-in 0.5), in
    // float32 too. That is the only device on which it could be checked.
    takesFusedAttention = false;
    sumsInFloat16 = true;
    needsDevice = true;
    adapter = "quantscope.prove_webgpu";
  }

  bool isProvider(std::string_view provider) const override { return provider == "WebGpuExecutionProvider"; }
};

}  // namespace

const Backend& webGpuBackend() {
  static const WebGpu kBackend;
  return kBackend;
}

}  // namespace quantscope

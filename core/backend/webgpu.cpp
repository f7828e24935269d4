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

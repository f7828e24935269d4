#include "core/backend/onnxruntime.h"

namespace quantscope {
namespace {

// It has no integer kernels for convolutions and products, but it does have MatMulNBits. Weights that are
// unpacked are decoded on the CPU at load, and reach the GPU as floats.
class WebGpu : public OnnxRuntime {
 public:
  WebGpu() {
    name = "webgpu";
    runtime = "ONNX Runtime Web on WebGPU";
    limits = {.activations = {Activations::Float},
              .reason = "WebGPU has no kernels for quantized activations, so they stay float."};
    qdq = {};
  }

  bool isProvider(std::string_view provider) const override { return provider == "WebGpuExecutionProvider"; }
};

}  // namespace

const Backend& webGpuBackend() {
  static const WebGpu kBackend;
  return kBackend;
}

}  // namespace quantscope

#include "core/backend/onnxruntime.h"

namespace quantscope {
namespace {

// ONNX Runtime's CPU kernels and optimizers, compiled to WebAssembly.
class Wasm : public OnnxRuntime {
 public:
  Wasm() {
    name = "wasm";
    runtime = "ONNX Runtime Web on WebAssembly";
  }

  bool isProvider(std::string_view /*provider*/) const override { return false; }
};

}  // namespace

const Backend& wasmBackend() {
  static const Wasm kBackend;
  return kBackend;
}

}  // namespace quantscope

#include "core/backend/onnxruntime.h"

namespace quantscope {
namespace {

// ONNX Runtime's CUDA provider. Its quick low-bit kernels want float16, symmetric weights and blocks of 32
// (the notes of release 1.30), and it has no integer kernels for Q/DQ pairs.
class Cuda : public OnGpu {
 public:
  Cuda() {
    using enum Format;
    name = "cuda";
    runtime = "ONNX Runtime on CUDA";
    limits = {
        .formats = {Int8, Int4, Fp16, Float},
        .activations = {Activations::Float},
        .blockFormats = {Int8, Int4},
        .blockSizes = {32},
        .symmetricWeightsOnly = true,
        .reason = "CUDA's quick kernels take symmetric int4 or int8 in blocks of 32, and float activations."};
  }

  bool isProvider(std::string_view provider) const override { return provider == "CUDAExecutionProvider"; }
};

}  // namespace

const Backend& cudaBackend() {
  static const Cuda kBackend;
  return kBackend;
}

}  // namespace quantscope

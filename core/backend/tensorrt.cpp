#include "core/backend/backend.h"

namespace quantscope {
namespace {

class TensorRt : public Backend {
 public:
  TensorRt() {
    using enum Format;
    name = "tensorrt";
    limits = {.formats = {Int8, Int4, Fp8E4M3, Fp4, Fp16, Bf16, Float},
              .activations = {Activations::Float, Activations::Int8},
              .blockFormats = {Int4, Fp4},
              .symmetricWeightsOnly = true,
              .reason =
                  "TensorRT takes only symmetric int8, int4, fp8e4m3 and fp4 weights besides plain floats, "
                  "blocks only at 4 bits, and int8 or float activations."};
    qdq = {.symmetricActivations = true, .floatBias = true};
  }
};

}  // namespace

const Backend& tensorRtBackend() {
  static const TensorRt kBackend;
  return kBackend;
}

}  // namespace quantscope

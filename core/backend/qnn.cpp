#include "core/backend/backend.h"

namespace quantscope {
namespace {

class Qnn : public Backend {
 public:
  Qnn() {
    using enum Format;
    name = "qnn";
    limits = {.formats = {UInt8, Int8, Int16, UInt4, Int4, Fp16, Float},
              .activations = {Activations::Float, Activations::UInt8, Activations::UInt16},
              .blockFormats = {UInt8, Int8, UInt4, Int4},
              .reason =
                  "QNN takes only integer weights of 4, 8 or 16 bits besides fp16 and float, blocks only up "
                  "to 8 bits, and uint8, uint16 or float activations."};
  }
};

}  // namespace

const Backend& qnnBackend() {
  static const Qnn kBackend;
  return kBackend;
}

}  // namespace quantscope

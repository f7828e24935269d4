#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/plan/scheme.h"

namespace quantscope {

// How the exported graph turns stored weights back into floats.
enum class WeightForm {
  Dequantize,  // DequantizeLinear where ONNX has the type, which runtimes can fuse
  Unpacked,    // Cast and Mul, which a runtime computes once at load
  Trainable,   // float weights behind a QuantizeLinear and DequantizeLinear pair
};

// Where a model will run: defaults that any setting overrides, and a backend.
struct Target {
  std::string_view name;
  std::string_view place;        // where the model runs, in a few words
  std::string_view description;  // one sentence: who it is for, and what they get
  bool isRare = false;           // the window lists it only on request
  Scheme defaults;
  Precision precision = Precision::Float32;
  std::string_view backend = "onnxruntime";  // whose rules apply; see core/backend
  std::optional<WeightForm> weightForm;      // none: the backend chooses, layer by layer
  int advisedSamples = 0;                    // to calibrate
  bool equalize = false;                     // uneven activation channels may be evened out
  bool highPrecisionEmbeddings = false;      // tables and heads keep 8 bits where the other layers get fewer
  bool runtimeOperators = false;             // ONNX Runtime's own operators are written where they are faster
};

std::span<const Target> targetTable();            // `portable` first
const Target& findTarget(std::string_view name);  // throws InputError

}  // namespace quantscope

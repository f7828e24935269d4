#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/plan/scheme.h"

namespace quantscope {

// How the exported graph turns stored weights back into floats.
enum class WeightForm {
  Dequantize,  // DequantizeLinear where ONNX has the type, which runtimes can fuse
  Unpacked,    // Cast and Mul, which a runtime computes once at load
  Trainable,   // float weights behind a QuantizeLinear and DequantizeLinear pair
};

// Where a model will run: defaults that any setting overrides, and the runtime's hard limits.
struct Target {
  std::string_view name;
  std::string_view description;
  Scheme defaults;
  WeightForm weightForm = WeightForm::Dequantize;
  int advisedSamples = 0;             // to calibrate
  bool symmetricActivations = false;  // with zero point 0
  bool floatBias = false;
  bool equalize = false;  // uneven activation channels may be evened out

  // Limits. An empty list allows everything.
  std::vector<Format> formats;
  std::vector<Activations> activations;
  bool symmetricWeightsOnly = false;
  std::vector<Format> blockFormats;  // those that may have blocks
  std::string_view limitReason;      // "TensorRT takes only ..."
};

std::span<const Target> targetTable();            // `portable` first
const Target& findTarget(std::string_view name);  // throws InputError

// The nearest scheme that the target can run: the same one if it is allowed.
Scheme constrain(const Scheme& scheme, const Target& target);

}  // namespace quantscope

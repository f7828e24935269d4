#pragma once

#include <string>
#include <vector>

#include "core/base/diagnostic.h"
#include "core/plan/target.h"

namespace quantscope {

struct PreparedLayer;

// The schemes that a runtime loads. An empty list allows everything.
struct SchemeLimits {
  std::vector<Format> formats;
  std::vector<Activations> activations;
  std::vector<Format> blockFormats;  // those that may have blocks
  bool symmetricWeightsOnly = false;
  std::string_view reason;  // "TensorRT takes only ..."
};

// Where a runtime wants its Q/DQ pairs, and what they may hold.
struct QdqRules {
  bool symmetricActivations = false;  // with zero point 0
  bool floatBias = false;             // and so no pair after a convolution
  bool bytesAsCodes = false;          // an activation that is cast from bytes needs no QuantizeLinear
  bool barriers = false;              // a one-input Sum keeps it from fusing what it would get wrong
};

// What the form of a stored weight depends on.
struct FormCase {
  const Scheme& scheme;
  WeightForm wanted;  // by the target
  bool amidIntegers;  // the plan quantizes activations, so it is after speed
  bool indirect;      // it is looked up, or read through layout operators
};

// One runtime's rules, which are all in the file of its name. The defaults are those of plain ONNX.
class Backend {
 public:
  virtual ~Backend() = default;

  std::string_view name;
  SchemeLimits limits;
  QdqRules qdq;
  bool runsHere = false;  // it is the runtime that previews and verifies

  // For a format that DequantizeLinear takes.
  virtual WeightForm formOf(const FormCase& weight) const { return weight.wanted; }
  // Changes what is within the limits but would not run right, and says so.
  virtual void fitToKernels(Scheme& /*scheme*/, const PreparedLayer& /*layer*/,
                            Diagnostics& /*notes*/) const {}
  // Why quantized activations would not lead to an integer kernel, in any layer or in this one; empty if they
  // would.
  virtual std::string obstacleToIntegers(const Scheme& /*scheme*/, const PreparedLayer* /*layer*/) const {
    return {};
  }
  // Whether it would hand the layer to an integer kernel that then refuses or misreads it.
  virtual bool misreads(const Scheme& /*scheme*/, const PreparedLayer& /*layer*/) const { return false; }
  // Whether the layer's integer kernel adds neighbouring products in 16 bits; see saturation.h.
  virtual bool saturates(const Scheme& /*scheme*/, const PreparedLayer& /*layer*/) const { return false; }
};

const Backend& onnxRuntimeBackend();
const Backend& tensorRtBackend();
const Backend& qnnBackend();

const Backend& backendOf(const Target& target);

// The nearest scheme that the target can run: the same one if it is allowed.
Scheme constrain(const Scheme& scheme, const Target& target);

}  // namespace quantscope

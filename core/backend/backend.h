#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/backend/cost_model.h"
#include "core/base/diagnostic.h"
#include "core/plan/target.h"
#include "core/prepare/prepared_model.h"

namespace quantscope {

// The schemes that a runtime loads. An empty list allows everything.
struct SchemeLimits {
  std::vector<Format> formats;
  std::vector<Activations> activations;
  std::vector<Format> blockFormats;  // those that may have blocks
  std::vector<int64_t> blockSizes;   // if there are any, those formats must have blocks, of one of these
  bool symmetricWeightsOnly = false;
  std::string_view reason;  // "TensorRT takes only ..."
};

// Where a runtime wants its Q/DQ pairs, and what they may hold.
struct QdqRules {
  enum class Reach {
    Inputs,      // of products, and of the residual sums after them; it fuses what follows by itself
    Kernels,     // of products, the results of convolutions, and the operators between those
    Everything,  // each operator between pairs of its own, in a graph of fixed shapes
  };

  Reach reach = Reach::Kernels;
  bool symmetricActivations = false;  // with zero point 0
  bool floatBias = false;
  bool floatScales = false;   // DequantizeLinear reads them as they are stored, with no Cast from float16
  bool bytesAsCodes = false;  // an activation that is cast from bytes needs no QuantizeLinear
  bool barriers = false;      // a one-input Sum keeps it from fusing what it would get wrong
};

// What the form of a stored weight depends on.
struct FormCase {
  const Scheme& scheme;
  std::optional<WeightForm> wanted;  // by the target
  ChannelLayout layout;
  bool amidIntegers = false;  // the plan quantizes activations, so it is after speed
  bool lookedUp = false;
  bool direct = true;        // no layout operator lies between it and its readers
  bool plainMatrix = false;  // a matrix that is only ever a MatMul's second operand
  bool evenInputs = false;   // a normalization lies before its readers, which bounds their inputs' range

  bool hasPartialBlock() const;
};

// How an operator of the runtime's own takes a layer's packed codes.
struct Packing {
  int bits = 0;              // that it reads for each code; 0 if there is no such operator
  bool roundsInput = false;  // to int8, block by block, which is the quick way

  explicit operator bool() const { return bits > 0; }
};

// What an integer kernel sees of narrow codes that are widened at load: small int8 ones with zero point 0.
Scheme widenedToBytes(Scheme scheme);

// One runtime's rules, which are all in the file of its name. The defaults are those of plain ONNX.
class Backend {
 public:
  virtual ~Backend() = default;

  std::string_view name;
  std::string_view runtime;  // as its makers spell it
  SchemeLimits limits;
  QdqRules qdq;
  const CostModel* costs = &arithmeticCosts();
  bool foldsBeforeFusing = false;   // so codes that constant operators widen still reach its integer kernels
  bool takesFusedAttention = true;  // ONNX Runtime's own operator, where the target writes those
  bool sumsInFloat16 = false;       // its float16 kernels do, where others add up in float32
  bool runsHere = false;            // it is a build of the runtime that previews and verifies

  // A module of python/quantscope that hands a file to the runtime, where that is installed.
  std::string_view adapter;
  bool needsDevice = false;  // which may be missing, or be software

  bool takesWholeGraphs() const { return qdq.reach == QdqRules::Reach::Everything; }

  // Whether the scheme's codes, of under 8 bits, can be widened at load for this layer's integer kernel, or
  // for any layer's.
  bool widens(const Scheme& scheme, const PreparedLayer* layer) const;

  // Whether a run on this provider of ONNX Runtime is a run in the target's runtime.
  virtual bool isProvider(std::string_view /*provider*/) const { return false; }
  // For a format that DequantizeLinear takes.
  virtual WeightForm formOf(const FormCase& weight) const {
    return weight.wanted.value_or(WeightForm::Dequantize);
  }
  // Changes what is within the limits but would not run right, and says so.
  virtual void fitToKernels(Scheme& /*scheme*/, const PreparedLayer& /*layer*/,
                            Diagnostics& /*notes*/) const {}
  // Why quantized activations would not lead to an integer kernel, in any layer or in this one; empty if they
  // would.
  virtual std::string obstacleToIntegers(const Scheme& /*scheme*/, const PreparedLayer* /*layer*/) const {
    return {};
  }
  // Where it dictates the range of a node's result.
  virtual std::optional<Interval> fixedRangeOf(const onnx::NodeProto& /*node*/, int /*bits*/) const {
    return {};
  }
  virtual Packing packingOf(const Scheme& /*scheme*/, const PreparedLayer& /*layer*/,
                            bool /*mayRoundInput*/) const {
    return {};
  }
  // Whether an operator of its own takes the layer's codes and its bias together.
  virtual bool fusesBias(const Scheme& /*scheme*/, const PreparedLayer& /*layer*/) const { return false; }
  // Whether it would hand the layer to an integer kernel that then refuses or misreads it.
  virtual bool misreads(const Scheme& /*scheme*/, const PreparedLayer& /*layer*/) const { return false; }
  // Whether the layer's integer kernel adds neighbouring products in 16 bits; see saturation.h.
  virtual bool saturates(const Scheme& /*scheme*/, const PreparedLayer& /*layer*/) const { return false; }
};

const Backend& onnxRuntimeBackend();
const Backend& mobileBackend();
const Backend& wasmBackend();
const Backend& webGpuBackend();
const Backend& cudaBackend();
const Backend& openVinoBackend();
const Backend& tensorRtBackend();
const Backend& qnnBackend();

const Backend& backendOf(const Target& target);

// The nearest scheme that the target can run: the same one if it is allowed.
Scheme constrain(const Scheme& scheme, const Target& target);

}  // namespace quantscope

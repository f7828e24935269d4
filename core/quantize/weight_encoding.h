#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/base/cache.h"
#include "core/base/progress.h"
#include "core/grids/codes.h"
#include "core/model/tensor_source.h"
#include "core/plan/scheme.h"

namespace quantscope {

GridSettings gridSettingsOf(const Scheme& scheme);

// Codes, scales and zero points.
int64_t storedBytes(const Grid& grid);

// Equalization: weights are multiplied by `inputs` and divided by `outputs`. Either may be empty.
struct WeightScaling {
  std::vector<float> inputs;   // [groups × weights of one output channel]
  std::vector<float> outputs;  // one for each output channel
};

// The values as float32, scaled when they are read.
TensorSource scaledWeights(const TensorSource& values, const ChannelLayout& layout,
                           const WeightScaling& scaling);

TensorSource keptCodes(const Tensor& codes, Fingerprint identity);

// How GPTQ fits a plan's layers.
enum class Fit {
  Sequential,   // each on what the quantized layers before it yield, as for an export
  Independent,  // each on a coarse Hessian of the float model, so that its codes serve many plans
  Draft,        // only those that an edit touched, on the Hessians of an earlier sequential fit
};

// All that decides a layer's codes.
struct WeightRequest {
  size_t owner = 0;     // the layer, whose inputs steer GPTQ
  TensorSource values;  // float32, scaled already
  ChannelLayout layout;
  Scheme scheme;
  bool widened = false;  // at load, for an integer kernel
  std::optional<Interval> sharedRange;
  std::vector<float> inputFactors;  // as in WeightScaling, to scale the Hessian to match

  // Where an integer kernel could saturate; see saturation.h. Layers that share a scale widen it alike.
  std::optional<int64_t> pairedTaps;
  std::optional<Interval> sharedPairSums;

  bool hasBias = false;      // which takes up the mean error of GPTQ
  Fingerprint upstream = 0;  // of all that GPTQ's inputs follow from; such codes are kept on disk
  Fingerprint guidance = 0;
  Fit fit = Fit::Sequential;

  Fingerprint identity() const;
  GridSettings gridSettings() const;
  Grid plainGrid(std::span<const float> floats) const;  // from the values alone
};

struct EncodedWeight {
  enum class Problem { None, NotFinite, Overflow };

  Problem problem = Problem::None;  // if there is one, nothing else is set
  Grid grid;
  TensorSource codes;  // one-dimensional, unpacked
  ErrorMetrics error;
  std::vector<double> outputShift;  // for each channel, the mean error of its output, where known
  double outputNoise = 0;           // their mean square once that is corrected; with a Hessian only
  int64_t fittedSamples = 0;        // by a sequential rounding
};

// Encodes each distinct request once. Safe from any thread.
class WeightEncoder {
 public:
  using Result = std::shared_ptr<const EncodedWeight>;
  using Rounder = std::function<EncodedWeight(std::span<const float> values)>;  // which are finite

  // Without `keepCodes`, codes that rounding to nearest gives are made again whenever they are read, and
  // others wait on disk. Those of a sequential rounding, which takes minutes, outlive the process.
  explicit WeightEncoder(bool keepCodes) : keepCodes_(keepCodes) {}

  Result find(const WeightRequest& request) const;
  // Without a rounder, to nearest.
  Result encode(const WeightRequest& request, const Rounder& rounder, const Progress& progress) const;

  // The same weights on scales that are at least `least`, which has one for each of Grid::kernelScales(), and
  // no larger than they need be on tiles that hold only zeros.
  Result withScalesFor(const Result& weight, const TensorSource& values,
                       const std::vector<float>& least) const;

  // The same weights with the outputShift that inputs of these means give, ordered as WeightScaling::inputs.
  Result withShiftFor(const Result& weight, const TensorSource& values, const ChannelLayout& layout,
                      const std::vector<float>& means) const;

  // The interval that the scheme would give the whole tensor; none if a value is not finite.
  std::optional<Interval> wholeRange(const TensorSource& values, const Scheme& scheme) const;
  // The range of all pairSums() of a request with `pairedTaps`.
  Interval wholePairSums(const WeightRequest& request) const;

 private:
  EncodedWeight compute(const WeightRequest& request, const Rounder& rounder, const Progress& progress) const;

  bool keepCodes_;
  mutable Cache<EncodedWeight> weights_;
  mutable Cache<std::optional<Interval>> ranges_;
};

}  // namespace quantscope

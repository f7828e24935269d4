#pragma once

#include <memory>
#include <vector>

#include "core/calibrate/calibrator.h"
#include "core/quantize/encoding.h"

namespace quantscope {

// What an algorithm may draw on.
struct AlgorithmContext {
  const Preparer& preparer;
  const Calibrator& calibrator;
  const WeightEncoder& encoder;
  const Progress& progress;
  bool calibrates = false;  // the plan, or one that it is compared with, has calibrated activations
  // The plan is one of many that are compared, so each layer is rounded by itself and its codes serve them
  // all.
  bool quick = false;

  // Runs the model with the layers that have their weights so far quantized, and the others in float. Its
  // taps are what the next layer will really be fed.
  Pipeline quantizedSoFar(Encoding encoding, const std::vector<std::string>& taps) const;
};

// One step from placed schemes to numbers. It may cache its work, and is safe from any thread.
class Algorithm {
 public:
  virtual ~Algorithm() = default;
  virtual void apply(Encoding& encoding, const AlgorithmContext& context) const = 0;
};

std::unique_ptr<Algorithm> makeEqualization();
std::unique_ptr<Algorithm> makeNearestRounding();
std::unique_ptr<Algorithm> makeGptqRounding();
std::unique_ptr<Algorithm> makeBiasCorrection();

std::vector<std::unique_ptr<Algorithm>> makeAlgorithms();  // in the order in which they apply

}  // namespace quantscope

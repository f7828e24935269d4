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
  Fit fit = Fit::Sequential;
  const Encoding* earlier = nullptr;  // for a draft, which keeps its codes where it can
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

#include "core/quantize/algorithms/algorithm.h"

namespace quantscope {

std::vector<std::unique_ptr<Algorithm>> makeAlgorithms() {
  std::vector<std::unique_ptr<Algorithm>> algorithms;
  for (const auto make : {makeEqualization, makeNearestRounding, makeBiasCorrection, makeGptqRounding})
    algorithms.push_back(make());
  return algorithms;
}

}  // namespace quantscope

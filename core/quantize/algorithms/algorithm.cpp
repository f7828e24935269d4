#include "core/quantize/algorithms/algorithm.h"

#include "core/quantize/biases.h"
#include "core/quantize/emit/rewrite.h"

namespace quantscope {

Pipeline AlgorithmContext::quantizedSoFar(Encoding encoding, const std::vector<std::string>& taps) const {
  encodeBiases(encoding, encoder);
  encoding.indexChanges();
  const PreparedModel& model = *encoding.prepared;
  return {std::make_shared<const Network>(rewrite(*model.network, encoding)), model.cuts,
          preparer.runCaches(), taps};
}

std::vector<std::unique_ptr<Algorithm>> makeAlgorithms() {
  std::vector<std::unique_ptr<Algorithm>> algorithms;
  for (const auto make : {makeEqualization, makeNearestRounding, makeBiasCorrection, makeGptqRounding})
    algorithms.push_back(make());
  return algorithms;
}

}  // namespace quantscope

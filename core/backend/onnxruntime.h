#pragma once

#include "core/backend/backend.h"

namespace quantscope {

// The sizes of block that MatMulNBits takes are the powers of two between these.
inline constexpr int64_t kSmallestPackedBlock = 16;
inline constexpr int64_t kLargestPackedBlock = 256;

// On the CPU. Its builds for phones and browsers start from these rules.
class OnnxRuntime : public Backend {
 public:
  OnnxRuntime();

  bool isProvider(std::string_view /*provider*/) const override { return true; }
  WeightForm formOf(const FormCase& weight) const override;
  void fitToKernels(Scheme& scheme, const PreparedLayer& layer, Diagnostics& notes) const override;
  std::string obstacleToIntegers(const Scheme& scheme, const PreparedLayer* layer) const override;
  bool packs(const Scheme& scheme, const PreparedLayer& layer) const override;
  bool fusesBias(const Scheme& scheme, const PreparedLayer& layer) const override;
  bool misreads(const Scheme& scheme, const PreparedLayer& layer) const override;
  bool saturates(const Scheme& scheme, const PreparedLayer& layer) const override;
};

}  // namespace quantscope

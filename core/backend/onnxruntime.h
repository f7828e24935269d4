#pragma once

#include "core/backend/backend.h"

namespace quantscope {

// The sizes of block that MatMulNBits takes are the powers of two between these.
inline constexpr int64_t kSmallestPackedBlock = 16;
inline constexpr int64_t kLargestPackedBlock = 256;

// Of the weights, and of the input that the kernel rounds.
int64_t packedBlockSize(const Granularity& granularity, int64_t width);

// The rules that its builds for servers, phones and browsers share.
class OnnxRuntime : public Backend {
 public:
  OnnxRuntime();

  bool isProvider(std::string_view /*provider*/) const override { return true; }
  WeightForm formOf(const FormCase& weight) const override;
  void fitToKernels(Scheme& scheme, const PreparedLayer& layer, Diagnostics& notes) const override;
  std::string obstacleToIntegers(const Scheme& scheme, const PreparedLayer* layer) const override;
  Packing packingOf(const Scheme& scheme, const PreparedLayer& layer, bool mayRoundInput) const override;
  bool fusesBias(const Scheme& scheme, const PreparedLayer& layer) const override;
  bool misreads(const Scheme& scheme, const PreparedLayer& layer) const override;
  bool saturates(const Scheme& scheme, const PreparedLayer& layer) const override;
};

// Its providers for GPUs. They have no integer kernels for products and fuse no DequantizeLinear, but they do
// have MatMulNBits. Weights that are unpacked are decoded on the CPU at load, and reach the GPU as floats.
class OnGpu : public OnnxRuntime {
 public:
  OnGpu();

  WeightForm formOf(const FormCase& weight) const override;
  Packing packingOf(const Scheme& scheme, const PreparedLayer& layer, bool mayRoundInput) const override;
};

}  // namespace quantscope

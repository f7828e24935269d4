#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "core/formats/format.h"
#include "core/tensor/range_method.h"
#include "core/tensor/small_float.h"

// The inner loops of this folder, on one thread. Each exists as a scalar reference and for several
// SIMD targets, and all give the same bits.
namespace quantscope {

// Sums are kept in this many lanes, value i in lane i % kLanes, however wide the machine's vectors are.
inline constexpr int kLanes = 16;
template <class T>
using PerLane = std::array<T, kLanes>;

// What the kernels need to know of a format.
struct Coder {
  explicit Coder(Format format) : Coder(format, infoOf(format).lowestCode, infoOf(format).highestCode) {}
  Coder(Format format, int lowestCode, int highestCode)
      : coding(infoOf(format).coding),
        codeBytes(bitsOf(infoOf(format).codeType) / 8),
        lowest(static_cast<float>(lowestCode)),
        highest(static_cast<float>(highestCode)),
        codebook(infoOf(format).codebook),
        smallFloat(smallFloatOf(infoOf(format).codeType)) {}

  Coding coding;
  int codeBytes;
  float lowest;
  float highest;
  std::span<const float> codebook;
  SmallFloat smallFloat;
};

// One scale and one zero point for each value. Null stands for scales of 1, or for zero points of 0.
struct Scaling {
  const float* scales = nullptr;
  const int32_t* zeroPoints = nullptr;
};

// The terms of ErrorMetrics in single precision.
struct LaneErrors {
  PerLane<float> signal{};
  PerLane<float> noise{};
  PerLane<float> energy{};
  PerLane<float> absolute{};
  PerLane<float> maximum{};  // unspecified where `noise` is NaN

  bool operator==(const LaneErrors&) const = default;
};

// Smaller probabilities add nothing that shows to a divergence, and count as this squared in its quotients.
inline constexpr float kNegligibleProbability = 1e-9F;

struct LaneDivergence {
  PerLane<float> logRatios{};  // Σ p ln(p / q)
  PerLane<float> rootGaps{};   // Σ (√p − √q)²

  bool operator==(const LaneDivergence&) const = default;
};

// ln(m × 2ᵉ) = e ln 2 + 2 atanh((m − 1) / (m + 1)). With m between √½ and √2, these terms of the series
// reach single precision. The C library's logarithm would differ from one target to the next.
inline constexpr std::array kLogSeries{2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F};
inline constexpr int32_t kBitsOfRootHalf = 0x3f3504f3;
inline constexpr int kMantissaBits = 23;

// The bins in two units. Distances are halved, since a whole one can exceed float32's range.
inline float halfUnitDensity(Interval interval, int bins) {
  const double half = (static_cast<double>(interval.high) - interval.low) / 2;
  return static_cast<float>(std::min<double>(half > 0 ? bins / half : 0, std::numeric_limits<float>::max()));
}

// Values must be finite, except where a kernel says otherwise.
struct Kernels {
  std::string_view name;

  // The nearest codes, and what they stand for. A tie in a codebook goes to the lower code.
  void (*encode)(const Coder& coder, std::span<const float> values, Scaling scaling, std::byte* codes,
                 float* restored);

  // The same codes, and what compare() would give for what they stand for.
  LaneErrors (*encodeAndCompare)(const Coder& coder, std::span<const float> values, Scaling scaling,
                                 std::byte* codes);

  // Float codes may be infinite or NaN.
  void (*decode)(const Coder& coder, const std::byte* codes, Scaling scaling, std::span<float> restored);

  // Σ weight × (error of rounding value × factor to a code)², with a factor and a zero point for each
  // lane. Weights are 1 if null. For formats that can hold zero.
  PerLane<float> (*roundingNoise)(const Coder& coder, std::span<const float> values, const float* weights,
                                  const PerLane<float>& factors, const PerLane<float>& zeroPoints);

  // Takes any values.
  LaneErrors (*compare)(std::span<const float> reference, const float* actual);

  // Of probabilities `p`, and stand-ins `q` that may be negative.
  LaneDivergence (*diverge)(std::span<const float> p, const float* q);

  // Of each row of a row-major matrix.
  void (*rowRanges)(std::span<const float> matrix, int64_t columns, Interval* ranges);

  // Widens low[c]..high[c] to hold column c of a row-major matrix.
  void (*widenColumns)(std::span<const float> matrix, int64_t columns, float* low, float* high);

  // Takes any values; NaN is never within.
  int64_t (*countWithin)(std::span<const float> values, Interval interval);

  // Which of `bins` equal parts of the interval holds each value; `bins` if none does. Takes any values.
  void (*findBins)(std::span<const float> values, Interval interval, int bins, int32_t* indices);

  // Σ(value − centre)ᵏ for k from 1 to 4.
  std::array<PerLane<double>, 4> (*powerSums)(std::span<const float> values, float centre);
};

const Kernels& scalarKernels();
std::vector<const Kernels*> simdKernels();  // those that this processor can run, the fastest first
const Kernels& kernels();                   // the fastest

}  // namespace quantscope

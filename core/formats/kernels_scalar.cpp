#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

#include "core/formats/kernels.h"

namespace quantscope {
namespace {

// The code nearest to a value that has been divided by its scale.
int32_t nearestCode(const Coder& coder, float scaled, float zeroPoint) {
  if (coder.coding == Coding::Integer) {
    return static_cast<int32_t>(std::clamp(std::nearbyint(scaled) + zeroPoint, coder.lowest, coder.highest));
  }
  if (coder.coding == Coding::Codebook) {
    const std::span<const float> book = coder.codebook;
    int32_t code = 0;
    while (code + 1 < std::ssize(book) && scaled > (book[code] + book[code + 1]) / 2) ++code;
    return code;
  }
  const float largest = coder.smallFloat.largest;
  return static_cast<int32_t>(coder.smallFloat.encode(std::clamp(scaled, -largest, largest)));
}

float unscaledValue(const Coder& coder, int32_t code, float zeroPoint) {
  if (coder.coding == Coding::Integer) return static_cast<float>(code) - zeroPoint;
  return coder.coding == Coding::Codebook ? coder.codebook[code] : coder.smallFloat.decode(code);
}

float scaleAt(Scaling scaling, size_t index) {
  return scaling.scales ? scaling.scales[index] : 1;
}

float zeroPointAt(Scaling scaling, size_t index) {
  return scaling.zeroPoints ? static_cast<float>(scaling.zeroPoints[index]) : 0;
}

void encode(const Coder& coder, std::span<const float> values, Scaling scaling, std::byte* codes,
            float* restored) {
  for (size_t i = 0; i < values.size(); ++i) {
    const int32_t code = nearestCode(coder, values[i] / scaleAt(scaling, i), zeroPointAt(scaling, i));
    std::memcpy(codes + i * coder.codeBytes, &code, coder.codeBytes);
    restored[i] = unscaledValue(coder, code, zeroPointAt(scaling, i)) * scaleAt(scaling, i);
  }
}

void decode(const Coder& coder, const std::byte* codes, Scaling scaling, std::span<float> restored) {
  const int32_t signBit = coder.lowest < 0 ? 1 << (8 * coder.codeBytes - 1) : 0;
  for (size_t i = 0; i < restored.size(); ++i) {
    int32_t code = 0;
    std::memcpy(&code, codes + i * coder.codeBytes, coder.codeBytes);
    restored[i] =
        unscaledValue(coder, (code ^ signBit) - signBit, zeroPointAt(scaling, i)) * scaleAt(scaling, i);
  }
}

PerLane<float> roundingNoise(const Coder& coder, std::span<const float> values, const float* weights,
                             const PerLane<float>& factors, const PerLane<float>& zeroPoints) {
  PerLane<float> noise{};
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t lane = i % kLanes;
    const float scaled = values[i] * factors[lane];
    const float error =
        scaled - unscaledValue(coder, nearestCode(coder, scaled, zeroPoints[lane]), zeroPoints[lane]);
    noise[lane] += error * error * (weights ? weights[i] : 1);
  }
  return noise;
}

LaneErrors compare(std::span<const float> reference, const float* actual) {
  LaneErrors sums;
  for (size_t i = 0; i < reference.size(); ++i) {
    const size_t lane = i % kLanes;
    const float error = std::abs(reference[i] - actual[i]);
    sums.signal[lane] += reference[i] * reference[i];
    sums.noise[lane] += error * error;
    sums.energy[lane] += actual[i] * actual[i];
    sums.absolute[lane] += error;
    sums.maximum[lane] = std::max(sums.maximum[lane], error);
  }
  return sums;
}

LaneErrors encodeAndCompare(const Coder& coder, std::span<const float> values, Scaling scaling,
                            std::byte* codes) {
  std::vector<float> restored(values.size());
  encode(coder, values, scaling, codes, restored.data());
  return compare(values, restored.data());
}

float logarithm(float value) {
  const auto bits = std::bit_cast<int32_t>(value);
  const int32_t exponent = (bits - kBitsOfRootHalf) >> kMantissaBits;
  const auto mantissa = std::bit_cast<float>(bits - (exponent << kMantissaBits));
  const float ratio = (mantissa - 1) / (mantissa + 1);
  float series = 0;
  for (const float term : kLogSeries) series = series * (ratio * ratio) + term;
  return static_cast<float>(exponent) * std::numbers::ln2_v<float> + series * ratio;
}

LaneDivergence diverge(std::span<const float> p, const float* q) {
  constexpr float kLeast = kNegligibleProbability * kNegligibleProbability;
  LaneDivergence sums;
  for (size_t i = 0; i < p.size(); ++i) {
    const float wanted = std::max(p[i], kLeast);
    const float got = std::max(q[i], kLeast);
    const float gap = std::sqrt(wanted) - std::sqrt(got);
    if (std::max(wanted, got) >= kNegligibleProbability) sums.rootGaps[i % kLanes] += gap * gap;
    if (wanted >= kNegligibleProbability) sums.logRatios[i % kLanes] += wanted * logarithm(wanted / got);
  }
  return sums;
}

void rowRanges(std::span<const float> matrix, int64_t columns, Interval* ranges) {
  for (size_t at = 0; at < matrix.size(); at += columns) {
    const auto [low, high] = std::ranges::minmax(matrix.subspan(at, columns));
    *ranges++ = {low, high};
  }
}

void widenColumns(std::span<const float> matrix, int64_t columns, float* low, float* high) {
  for (size_t i = 0; i < matrix.size(); ++i) {
    low[i % columns] = std::min(low[i % columns], matrix[i]);
    high[i % columns] = std::max(high[i % columns], matrix[i]);
  }
}

int64_t countWithin(std::span<const float> values, Interval interval) {
  return std::ranges::count_if(values,
                               [&](float value) { return value >= interval.low && value <= interval.high; });
}

void findBins(std::span<const float> values, Interval interval, int bins, int32_t* indices) {
  const float density = halfUnitDensity(interval, bins);
  for (size_t i = 0; i < values.size(); ++i) {
    const bool inside = values[i] >= interval.low && values[i] <= interval.high;
    const float place = (values[i] / 2 - interval.low / 2) * density;
    indices[i] = inside ? std::min(static_cast<int32_t>(place), bins - 1) : bins;
  }
}

std::array<PerLane<double>, 4> powerSums(std::span<const float> values, float centre) {
  std::array<PerLane<double>, 4> sums{};
  for (size_t i = 0; i < values.size(); ++i) {
    const double distance = static_cast<double>(values[i]) - centre;
    const double square = distance * distance;
    sums[0][i % kLanes] += distance;
    sums[1][i % kLanes] += square;
    sums[2][i % kLanes] += square * distance;
    sums[3][i % kLanes] += square * square;
  }
  return sums;
}

}  // namespace

const Kernels& scalarKernels() {
  static constexpr Kernels kTable{"scalar",      encode,      encodeAndCompare, decode,
                                  roundingNoise, compare,     diverge,          rowRanges,
                                  widenColumns,  countWithin, findBins,         powerSums};
  return kTable;
}

}  // namespace quantscope

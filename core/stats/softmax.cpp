// Highway compiles this file once for each target, as it does the formats' kernels.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_RVV)

#include "core/stats/softmax.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/formats/kernels.h"
#include "core/stats/lane_sums.h"
#include "core/stats/summary.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/stats/softmax.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace quantscope::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Adds Σ eᵃ, Σ eᵇ, Σ eᵃ (a − b) and Σ eᵃ (a − b)², where a and b are the logits below their tops.
void addExponentials(std::span<const float> logits, const float* actual, float top, float actualTop,
                     float sharpness, std::array<double, 4>& sums) {
  constexpr float kLowest = -1e4;
  constexpr float kLeastExponent = -60;  // keeps products clear of denormals
  const hn::ScalableTag<float> tag;
  auto weights = hn::Zero(tag);
  auto actualWeights = weights;
  auto gaps = weights;
  auto squares = weights;
  for (size_t at = 0; at < logits.size(); at += hn::Lanes(tag)) {
    const size_t left = logits.size() - at;
    const auto below = [&](const float* values, float highest) HWY_ATTR {
      const auto lowered = hn::Sub(hn::LoadN(tag, values + at, left), hn::Set(tag, highest));
      return hn::Max(hn::Mul(lowered, hn::Set(tag, sharpness)), hn::Set(tag, kLowest));
    };
    const auto weightOf = [&](auto exponent) HWY_ATTR {
      const auto least = hn::Set(tag, kLeastExponent);
      const auto counts = hn::And(hn::FirstN(tag, left), hn::Gt(exponent, least));
      return hn::IfThenElseZero(counts, hn::Exp(tag, hn::Max(exponent, least)));
    };
    const auto a = below(logits.data(), top);
    const auto b = below(actual, actualTop);
    const auto weight = weightOf(a);
    const auto gap = hn::Mul(weight, hn::Sub(a, b));
    weights = hn::Add(weights, weight);
    actualWeights = hn::Add(actualWeights, weightOf(b));
    gaps = hn::Add(gaps, gap);
    squares = hn::MulAdd(gap, hn::Sub(a, b), squares);
  }
  sums[0] += hn::ReduceSum(tag, weights);
  sums[1] += hn::ReduceSum(tag, actualWeights);
  sums[2] += hn::ReduceSum(tag, gaps);
  sums[3] += hn::ReduceSum(tag, squares);
}

}  // namespace
}  // namespace quantscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace quantscope {

HWY_EXPORT(addExponentials);

float topLogit(std::span<const float> logits) {
  if (countWithin(logits, kFiniteValues) == std::ssize(logits)) {
    Interval range;
    if (!logits.empty()) kernels().rowRanges(logits, std::ssize(logits), &range);
    return range.high;
  }
  const bool onlyMasked = std::ranges::all_of(logits, [](float logit) { return logit < INFINITY; });
  return onlyMasked ? std::ranges::max(logits) : NAN;
}

SoftmaxComparison compareSoftmax(std::span<const float> logits, std::span<const float> actual,
                                 float sharpness) {
  // Under this, the difference of the log-sums has lost its digits, and the second-order term is as good.
  constexpr double kSlight = 1e-5;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const float top = topLogit(logits);
  const float actualTop = topLogit(actual);
  std::array<double, 4> sums{};
  for (int64_t at = 0; at < std::ssize(logits); at += kBlockSize) {
    HWY_DYNAMIC_DISPATCH(addExponentials)
    (logits.subspan(at, std::min(kBlockSize, std::ssize(logits) - at)), &actual[at], top, actualTop,
     sharpness, sums);
  }
  const auto [weight, actualWeight, gaps, squares] = sums;
  const double logSum = sharpness * top + std::log(weight);
  if (!std::isfinite(top) || !std::isfinite(actualTop)) return {logSum, kInfinity, kInfinity};
  const double mean = gaps / weight;
  const double divergence = mean + std::log(actualWeight / weight);
  return {logSum, sharpness * actualTop + std::log(actualWeight),
          divergence < kSlight ? std::max(0.0, squares / weight - mean * mean) / 2 : divergence};
}

}  // namespace quantscope
#endif

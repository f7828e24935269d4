#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

#include "core/formats/kernels.h"
#include "core/grids/grid.h"

namespace quantscope {

// Four floats on which arithmetic, comparison and ?: work side by side.
using Four = float __attribute__((vector_size(16)));

template <class Real>
Real greater(Real a, Real b) {
  return a > b ? a : b;
}

template <class Real>
Real lesser(Real a, Real b) {
  return a < b ? a : b;
}

// How the interval that a tile should cover becomes its scale and zero point.
class ScaleRule {
 public:
  static constexpr float kSmallestScale = std::numeric_limits<float>::min();
  static constexpr float kRiskyScale = 0x1p100F;  // from here on, only paramsFor() is safe

  ScaleRule(const Coder& coder, bool symmetric) : lowest_(coder.lowest), highest_(coder.highest) {
    if (coder.coding == Coding::Integer) {
      shortSideShare_ = symmetric ? 0 : 0.5;
      zeroPoint_ = symmetric ? std::ceil((lowest_ + highest_) / 2) : lowest_;
      steps_ = highest_ - zeroPoint_;
    } else {
      steps_ = coder.coding == Coding::Codebook ? coder.codebook.back() : coder.smallFloat.largest;
    }
  }

  bool isSymmetric() const { return shortSideShare_ == 0; }
  bool hasHalfScales() const { return droppedBits_ != 0; }

  void useHalfScales() {
    droppedBits_ = (1U << kFloat16.droppedBits()) - 1;
    subnormalAnchor_ = kFloat16.subnormalAnchor();
  }

  // The interval is widened to hold zero. `Real` is float or Four.
  template <class Real>
  Real scaleFor(Real low, Real high) const {
    using Bits = std::conditional_t<std::is_same_v<Real, float>, uint32_t, FourWords>;
    const Real below = greater(-low, Real{});
    const Real above = greater(high, Real{});
    // Halves, since the whole width can exceed float32's range.
    const Real half = greater(below, above) / 2 + lesser(below, above) * shortSideShare_;
    const Real scale = greater(half / (steps_ / 2), Real{} + kSmallestScale);
    // Up to a float16 if so asked, normal or subnormal: rounding up clips nothing.
    const auto normal = std::bit_cast<Real>((std::bit_cast<Bits>(scale) + droppedBits_) & ~droppedBits_);
    const Real nearest = (normal + subnormalAnchor_) - subnormalAnchor_;
    return nearest < normal ? nearest + 0x1p-24F : nearest;
  }

  template <class Real>
  Real zeroPointFor(Real low, Real scale) const {
    constexpr float kWholeAnchor = 0x1.8p23F;  // adding it rounds to a whole number
    if (isSymmetric()) return Real{} + zeroPoint_;
    return lesser((zeroPoint_ + greater(-low, Real{}) / scale + kWholeAnchor) - kWholeAnchor,
                  Real{} + highest_);
  }

  QuantParams paramsFor(Interval interval) const {
    float scale = scaleFor(interval.low, interval.high);
    const float zeroPoint = zeroPointFor(interval.low, scale);
    if (scale < kRiskyScale) return {scale, static_cast<int32_t>(zeroPoint)};
    // Near the end of float32's range, the outermost code must still stand for a finite value.
    const float farthest = std::max({highest_ - zeroPoint, zeroPoint - lowest_, isSymmetric() ? steps_ : 0});
    if (std::isinf(scale * farthest))
      scale = std::nextafter(std::numeric_limits<float>::max() / farthest, 0.0F);
    return {scale, static_cast<int32_t>(zeroPoint)};
  }

 private:
  using FourWords = uint32_t __attribute__((vector_size(16)));

  float lowest_;
  float highest_;
  float zeroPoint_ = 0;       // of an interval without negative values
  float steps_ = 1;           // from zero to the top if symmetric, else from end to end
  float shortSideShare_ = 0;  // a half if asymmetric
  uint32_t droppedBits_ = 0;
  float subnormalAnchor_ = 0;
};

}  // namespace quantscope

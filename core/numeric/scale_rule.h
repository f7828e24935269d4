#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/numeric/grid.h"
#include "core/numeric/kernels.h"

namespace quantscope {

// How the interval that a tile should cover becomes its scale and zero point.
class ScaleRule {
 public:
  static constexpr float kSmallestScale = std::numeric_limits<float>::min();

  ScaleRule(const Coder& coder, bool symmetric) : lowest_(coder.lowest), highest_(coder.highest) {
    if (coder.coding == Coding::Integer) {
      symmetric_ = symmetric;
      middle_ = symmetric ? std::ceil((lowest_ + highest_) / 2) : 0;
      steps_ = highest_ - (symmetric ? middle_ : lowest_);
    } else {
      steps_ = coder.coding == Coding::Codebook ? coder.codebook.back() : coder.smallFloat.largest;
    }
  }

  bool isSymmetric() const { return symmetric_; }
  bool hasHalfScales() const { return halfScales_; }
  void useHalfScales() { halfScales_ = true; }

  // The interval is widened to hold zero.
  float scaleFor(Interval interval) const {
    const double below = std::max(-interval.low, 0.0F);
    const double above = std::max(interval.high, 0.0F);
    const auto exact = static_cast<float>((symmetric_ ? std::max(below, above) : below + above) / steps_);
    const float scale = std::max(exact, kSmallestScale);
    return halfScales_ ? halfAtLeast(scale) : scale;
  }

  float zeroPointFor(Interval interval, float scale) const {
    if (symmetric_) return middle_;
    return std::min(std::rint(lowest_ - std::min(interval.low, 0.0F) / scale), highest_);
  }

  Affine affineFor(Interval interval) const {
    float scale = scaleFor(interval);
    const float zeroPoint = zeroPointFor(interval, scale);
    // Near the end of float32's range, the outermost code must still stand for a finite value.
    const float farthest = std::max({highest_ - zeroPoint, zeroPoint - lowest_, symmetric_ ? steps_ : 0});
    if (std::isinf(scale * farthest))
      scale = std::nextafter(std::numeric_limits<float>::max() / farthest, 0.0F);
    return {scale, static_cast<int32_t>(zeroPoint)};
  }

 private:
  // Rounding up clips nothing.
  static float halfAtLeast(float scale) {
    constexpr uint32_t kDropped = 0x1fff;
    if (scale < 0x1p-14F) return std::ceil(scale * 0x1p24F) * 0x1p-24F;
    return std::bit_cast<float>((std::bit_cast<uint32_t>(scale) + kDropped) & ~kDropped);
  }

  float lowest_;
  float highest_;
  float middle_ = 0;
  float steps_ = 1;  // from zero to the top if symmetric, else from end to end
  bool symmetric_ = true;
  bool halfScales_ = false;
};

}  // namespace quantscope

#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "core/tensor/tensor.h"

namespace quantscope {

// A binary float of 16 bits or fewer: a sign, an exponent and a mantissa, with subnormals.
struct SmallFloat {
  int exponentBits;
  int mantissaBits;
  float largest;  // finite

  int bits() const { return 1 + exponentBits + mantissaBits; }
  int droppedBits() const { return 23 - mantissaBits; }
  // What takes our exponent field to float32's.
  uint32_t rebias() const { return (128U - (1U << (exponentBits - 1))) << 23; }
  float smallestNormal() const { return std::bit_cast<float>(rebias() + (1U << 23)); }
  // A float32 whose last place is worth our smallest subnormal, so that adding it rounds to those.
  float subnormalAnchor() const { return std::bit_cast<float>(rebias() + ((droppedBits() + 1U) << 23)); }

  // Rounds to nearest, ties to even. Beyond `largest` comes infinity, for the types that have one.
  uint32_t encode(float value) const {
    const uint32_t sign = std::bit_cast<uint32_t>(value) >> 31 << (bits() - 1);
    const float size = std::abs(value);
    if (std::isnan(value)) return sign | ((1U << (bits() - 1)) - 1);
    if (size < smallestNormal()) {
      const float anchor = subnormalAnchor();
      return sign | (std::bit_cast<uint32_t>(size + anchor) - std::bit_cast<uint32_t>(anchor));
    }
    const uint32_t wide = std::bit_cast<uint32_t>(size) - rebias();
    const uint32_t half = (1U << (droppedBits() - 1)) - 1 + ((wide >> droppedBits()) & 1);
    return sign | std::min((wide + half) >> droppedBits(), largestCode() + 1);
  }

  float decode(uint32_t code) const {
    const uint32_t size = code & ((1U << (bits() - 1)) - 1);
    auto value = std::bit_cast<float>((size << droppedBits()) + rebias());
    if (size >> mantissaBits == 0) {
      value = std::bit_cast<float>(std::bit_cast<uint32_t>(subnormalAnchor()) + size) - subnormalAnchor();
    } else if (size > largestCode()) {
      const bool infinite = (size & ((1U << mantissaBits) - 1)) == 0;
      value = infinite ? std::numeric_limits<float>::infinity() : std::numeric_limits<float>::quiet_NaN();
    }
    return std::bit_cast<float>(std::bit_cast<uint32_t>(value) | (code >> (bits() - 1) << 31));
  }

  uint32_t largestCode() const { return (std::bit_cast<uint32_t>(largest) - rebias()) >> droppedBits(); }
};

inline constexpr SmallFloat kFloat16{5, 10, 65504};
inline constexpr SmallFloat kBFloat16{8, 7, 0x1.fep127F};
inline constexpr SmallFloat kFloat8E4M3{4, 3, 448};
inline constexpr SmallFloat kFloat8E5M2{5, 2, 57344};

// For the four types above.
constexpr SmallFloat smallFloatOf(ElementType type) {
  if (type == ElementType::Float16) return kFloat16;
  if (type == ElementType::BFloat16) return kBFloat16;
  return type == ElementType::Float8E4M3 ? kFloat8E4M3 : kFloat8E5M2;
}

}  // namespace quantscope

#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

namespace quantscope {

// A 64-bit cache key made from all that a value was computed from. Valid for one build only.
using Fingerprint = uint64_t;

constexpr Fingerprint mix(Fingerprint seed, uint64_t value) {
  uint64_t x = (std::rotl(seed, 23) + 0x9e3779b97f4a7c15) ^ value;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Takes numbers, enums and text.
template <class... Parts>
Fingerprint fingerprint(const Parts&... parts) {
  const auto word = []<class Part>(const Part& part) -> uint64_t {
    if constexpr (std::is_floating_point_v<Part>) {
      return std::bit_cast<uint64_t>(static_cast<double>(part));
    } else if constexpr (std::is_integral_v<Part> || std::is_enum_v<Part>) {
      return static_cast<uint64_t>(part);
    } else {
      return std::hash<std::string_view>()(part);
    }
  };
  Fingerprint result = 0;
  ((result = mix(result, word(parts))), ...);
  return result;
}

template <class T>
Fingerprint contentFingerprint(std::span<const T> values) {
  return fingerprint(std::string_view(reinterpret_cast<const char*>(values.data()), values.size_bytes()));
}

}  // namespace quantscope

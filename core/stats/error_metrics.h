#pragma once

#include <cstdint>
#include <span>

namespace quantscope {

// How far values lie from a reference. Mergeable sums, from which every figure follows.
struct ErrorMetrics {
  int64_t count = 0;
  double signal = 0;    // Σx²
  double noise = 0;     // Σ(x − x̂)²
  double energy = 0;    // Σx̂²
  double absolute = 0;  // Σ|x − x̂|
  double maximum = 0;   // max|x − x̂|

  double sqnrDb() const;  // +inf without noise; -inf with noise but no signal, or with infinite noise
  double mse() const;
  double mae() const;
  double cosine() const;

  ErrorMetrics& operator+=(const ErrorMetrics& other);
};

// Places where the reference is not finite are left out. Elsewhere, an actual value that is not
// finite makes the noise infinite.
ErrorMetrics measureError(std::span<const float> reference, std::span<const float> actual);

}  // namespace quantscope

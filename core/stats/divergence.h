#pragma once

#include <span>

namespace quantscope {

struct Divergence {
  double kullbackLeibler = 0;  // Σ p ln(p / q)
  double rootNoise = 0;        // Σ (√p − √q)²
};

// Of probabilities `p` and their stand-ins `q`, which must be finite. Terms below 1e-9 are left out.
Divergence measureDivergence(std::span<const float> p, std::span<const float> q);

}  // namespace quantscope

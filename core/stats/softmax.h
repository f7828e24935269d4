#pragma once

#include <span>

namespace quantscope {

// The softmaxes of one row of logits and of its stand-in.
struct SoftmaxComparison {
  double logSum = 0;  // ln Σ exp: a logit less this is a log-probability
  double actualLogSum = 0;
  double kullbackLeibler = 0;
};

float topLogit(std::span<const float> logits);  // NaN if any is NaN or +∞

// Logits are first multiplied by `sharpness`, and may be −∞. NaN or +∞ gives an infinite divergence.
SoftmaxComparison compareSoftmax(std::span<const float> logits, std::span<const float> actual,
                                 float sharpness = 1);

}  // namespace quantscope

#pragma once

#include <span>
#include <vector>

#include "core/stats/confidence.h"
#include "core/stats/error_metrics.h"

namespace quantscope {

// One sample's share in the error of some values, and in how much they vary from sample to sample. What they
// have in common with all samples, such as a temperature's 290 K, is no signal.
struct Variation {
  static constexpr size_t kSketchSize = 64;

  // The values themselves or, past this size, sums of them under fixed random signs (a count sketch), whose
  // variances add up to theirs within about a decibel.
  std::vector<double> sketch;
  double signal = 0;
  double noise = 0;
  double sum = 0;  // of the values
  double count = 0;

  static Variation of(std::span<const float> expected, const ErrorMetrics& error);
};

// Σ (x − x̄)², with x̄ the mean at each place, or the mean of all where the samples differ in length. It is Σ
// x² where nothing varies, as in a lone sample.
double centredSignal(std::span<const Variation> samples);

}  // namespace quantscope

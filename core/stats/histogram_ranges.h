#pragma once

#include "core/stats/log_histogram.h"

// The range methods that need only a histogram. Each gives an interval within the histogram's own.
namespace quantscope {

// From the (100 − percentile)th percentile to the given one.
Interval percentileRange(const Cumulative& histogram, double percentile);

// The least squared error, from clipping and from rounding to `levels` even steps.
Interval leastErrorRange(const Cumulative& histogram, int levels, bool symmetric);

// The least Kullback-Leibler divergence between the magnitudes before and after quantization.
// Zeros, which every grid holds, play no part; at most one in `levels` of the rest is clipped.
Interval leastDivergenceRange(const Cumulative& histogram, int levels, bool symmetric);

}  // namespace quantscope

#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/tensor/layout.h"
#include "core/tensor/range_method.h"

namespace quantscope {

// Counts in equal bins from `range.low` to `range.high`.
struct Histogram {
  Interval range;
  std::vector<int64_t> counts;
};

// Values outside the range, and those that are not finite, are left out.
Histogram histogramOf(std::span<const float> values, Interval range, int bins);

inline constexpr std::array<int, 9> kPercentileRanks{1, 5, 10, 25, 50, 75, 90, 95, 99};

// Exact, over the finite values. All zero if there are none.
struct Statistics {
  int64_t finiteCount = 0;
  int64_t nanCount = 0;
  int64_t infinityCount = 0;
  double min = 0;
  double max = 0;
  double mean = 0;
  double standardDeviation = 0;  // divides by n
  double kurtosis = 0;           // excess: 0 for a normal distribution
  double sparsity = 0;           // share with |x| < 1e-7
  double outlierRatio = 0;       // share more than 1.5 interquartile ranges outside the quartiles
  std::array<double, kPercentileRanks.size()> percentiles{};  // the sorted value at ⌊p(n−1)/100⌋
  Histogram histogram;                                        // from min to max, for drawing
  std::vector<Interval> channelRanges;

  bool allFinite() const { return nanCount == 0 && infinityCount == 0; }
  double channelSpread() const;  // the widest channel's reach over that of the median live channel
  int64_t deadChannels() const;  // those that are zero throughout
};

Statistics computeStatistics(std::span<const float> values, const ChannelLayout& layout);

}  // namespace quantscope

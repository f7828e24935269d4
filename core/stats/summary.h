#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "core/stats/statistics.h"

namespace quantscope {

inline constexpr Interval kFiniteValues{std::numeric_limits<float>::lowest(),
                                        std::numeric_limits<float>::max()};

int64_t countWithin(std::span<const float> values, Interval interval);  // both ends included

// Σ(x − centre)ᵏ for k from 0 to 4. A centre among the values keeps the digits that sums about zero lose.
struct PowerSums {
  double centre = 0;
  std::array<double, 5> sums{};

  PowerSums about(double otherCentre) const;
  PowerSums& operator+=(const PowerSums& other);
};

// The statistics that need no ordering of the values, in a form that can be merged.
struct Summary {
  Summary() = default;
  Summary(std::span<const float> values, const ChannelLayout& layout);

  // Of the values that this was made from. They are copied to `buffer` only if some must be left out.
  std::span<const float> finiteValues(std::span<const float> values, std::vector<float>& buffer) const;

  // Both must have the same number of channels, unless one has none.
  Summary& operator+=(const Summary& other);
  void mergeChannels();

  Statistics statistics() const;  // without percentiles, outliers and histogram

  template <class Archive>
  void serialize(Archive& archive) {
    archive(finiteCount, nanCount, infinityCount, nearZeroCount, range, powers, channelRanges, channelCounts);
  }

  int64_t finiteCount = 0;
  int64_t nanCount = 0;
  int64_t infinityCount = 0;
  int64_t nearZeroCount = 0;
  Interval range;
  PowerSums powers;
  std::vector<Interval> channelRanges;  // {0, 0} for a channel without finite values
  std::vector<int64_t> channelCounts;   // of finite values
};

// The interval outside which a value is an outlier, from the percentiles.
Interval outlierFences(const Statistics& statistics);

inline constexpr int kDrawnBins = 128;

}  // namespace quantscope

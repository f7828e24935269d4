#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/stats/log_histogram.h"
#include "core/stats/statistics.h"
#include "core/stats/summary.h"

namespace quantscope {

// What one activation tensor held over a stream of samples, in memory that does not grow with them.
// Values that are not finite are counted apart.
class Distribution {
 public:
  Distribution() = default;
  Distribution(std::span<const float> sample, const ChannelLayout& layout);

  // Appends later samples. If their channel count differs, all channels become one.
  Distribution& operator+=(const Distribution& later);

  int64_t finiteCount() const;
  int64_t nonFiniteCount() const;
  Interval extremes() const;
  const std::vector<Interval>& channelRanges() const;
  struct ChannelMeans {
    double value = 0;
    double square = 0;
    double peak = 0;  // of each sample's greatest magnitude
  };
  std::vector<ChannelMeans> channelMeans() const;

  // The interval that a grid of `levels` steps should cover; it lies within extremes().
  Interval chooseRange(const RangeMethod& method, int levels, bool symmetric) const;

  // Percentiles and the outlier ratio are read off the histogram; the rest is exact.
  Statistics statistics() const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(summary_, histogram_, channelSums_, sampleRanges_, sampleCount_);
  }

 private:
  void addChannels(const Distribution& later);
  Interval movingAverage(double momentum) const;

  Summary summary_;
  LogHistogram histogram_;
  std::vector<ChannelMeans> channelSums_;
  // The extremes of each of the latest samples. Earlier ones are averaged into the first entry.
  std::vector<Interval> sampleRanges_;
  int64_t sampleCount_ = 0;
};

}  // namespace quantscope

#include "core/numeric/statistics.h"

#include <mutex>

#include "core/numeric/chunks.h"
#include "core/numeric/ranks.h"
#include "core/numeric/summary.h"
#include "core/numeric/tiles.h"

namespace quantscope {

Histogram histogramOf(std::span<const float> values, Interval range, int bins) {
  Histogram histogram{range, std::vector<int64_t>(bins)};
  if (bins == 0) return histogram;
  const double low = range.low;
  const double binsPerUnit = range.high > low ? bins / (range.high - low) : 0;
  std::mutex merging;
  forEachChunk(
      std::ssize(values), 4 * kChunkSize, [&, range, low, binsPerUnit](int64_t first, int64_t count) {
        // Neighbours often share a bin; counters of their own save them from waiting for each other.
        constexpr int64_t kCopies = 4;
        std::vector<uint32_t> counts((bins + 1) * kCopies);
        for (int64_t i = first; i < first + count; ++i) {
          if (!(values[i] >= range.low && values[i] <= range.high)) continue;
          ++counts[static_cast<int64_t>((values[i] - low) * binsPerUnit) * kCopies + (i & (kCopies - 1))];
        }
        const std::scoped_lock lock(merging);
        for (size_t i = 0; i < counts.size(); ++i) {
          histogram.counts[std::min<size_t>(i / kCopies, bins - 1)] += counts[i];
        }
      });
  return histogram;
}

double Statistics::channelSpread() const {
  std::vector<float> reaches;
  for (const Interval range : channelRanges) {
    if (reachOf(range) > 0) reaches.push_back(reachOf(range));
  }
  if (reaches.empty()) return 1;
  const auto median = reaches.begin() + (std::ssize(reaches) - 1) / 2;
  std::ranges::nth_element(reaches, median);
  return static_cast<double>(std::ranges::max(reaches)) / *median;
}

int64_t Statistics::deadChannels() const {
  return std::ranges::count(channelRanges, Interval{});
}

Statistics computeStatistics(std::span<const float> values, const ChannelLayout& layout) {
  const Summary summary(values, layout);
  Statistics statistics = summary.statistics();
  const int64_t count = summary.finiteCount;
  if (count == 0) return statistics;
  std::vector<float> buffer;
  const std::span<const float> finite = summary.finiteValues(values, buffer);

  std::array<int64_t, kPercentileRanks.size()> ranks;
  std::ranges::transform(kPercentileRanks, ranks.begin(), [&](int p) { return p * (count - 1) / 100; });
  std::ranges::copy(valuesAtRanks(finite, ranks), statistics.percentiles.begin());
  const int64_t outliers = count - countWithin(finite, outlierFences(statistics));
  statistics.outlierRatio = static_cast<double>(outliers) / static_cast<double>(count);
  statistics.histogram = histogramOf(finite, summary.range, kDrawnBins);
  return statistics;
}

}  // namespace quantscope

#include "core/stats/statistics.h"

#include <mutex>
#include <numeric>

#include "core/base/chunks.h"
#include "core/formats/kernels.h"
#include "core/formats/tiles.h"
#include "core/stats/ranks.h"
#include "core/stats/summary.h"

namespace quantscope {

Histogram histogramOf(std::span<const float> values, Interval range, int bins) {
  Histogram histogram{range, std::vector<int64_t>(bins)};
  if (bins == 0) return histogram;
  std::mutex merging;
  forEachChunk(std::ssize(values), 4 * kChunkSize, [&](int64_t first, int64_t count) {
    // Neighbours often share a bin; counters of their own save them from waiting for each other.
    constexpr int kCopies = 4;
    std::vector<std::array<uint32_t, kCopies>> counts(bins + 1);
    std::array<int32_t, 1024> indices;
    for (int64_t at = first; at < first + count; at += std::ssize(indices)) {
      const int64_t length = std::min(std::ssize(indices), first + count - at);
      kernels().findBins(values.subspan(at, length), range, bins, indices.data());
      std::fill_n(indices.begin() + length, (kCopies - length % kCopies) % kCopies, bins);
      for (int64_t i = 0; i < length; i += kCopies) {
#pragma GCC unroll 4
        for (int copy = 0; copy < kCopies; ++copy) ++counts[indices[i + copy]][copy];
      }
    }
    const std::scoped_lock lock(merging);
    for (int bin = 0; bin < bins; ++bin)
      histogram.counts[bin] += std::reduce(counts[bin].begin(), counts[bin].end());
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

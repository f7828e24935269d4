#include "core/stats/summary.h"

#include <cmath>
#include <iterator>
#include <numeric>

#include "core/base/chunks.h"
#include "core/formats/kernels.h"
#include "core/formats/tiles.h"

namespace quantscope {
namespace {

bool isFinite(float value) {
  return std::isfinite(value);
}

PowerSums powerSumsOf(std::span<const float> values) {
  constexpr int64_t kBlockSize = 4096;  // the kernel reads its values more than once
  return sumOverChunks(std::ssize(values), kChunkSize, [&](int64_t first, int64_t count) {
    PowerSums total{values[first], {static_cast<double>(count)}};
    for (int64_t at = first; at < first + count; at += kBlockSize) {
      const auto lanes =
          kernels().powerSums(values.subspan(at, std::min(kBlockSize, first + count - at)), values[first]);
      for (size_t k = 0; k < lanes.size(); ++k)
        total.sums[k + 1] += std::reduce(lanes[k].begin(), lanes[k].end());
    }
    return total;
  });
}

void widen(Interval& range, int64_t& count, Interval otherRange, int64_t otherCount) {
  if (otherCount > 0) range = count > 0 ? hull(range, otherRange) : otherRange;
  count += otherCount;
}

void summarizeSpoiledChannels(std::span<const float> values, const ChannelLayout& layout, Summary& summary) {
  for (int64_t run = 0; run < layout.outer * layout.channels; ++run) {
    const int64_t channel = run % layout.channels;
    for (const float value : values.subspan(run * layout.inner, layout.inner)) {
      summary.nanCount += std::isnan(value);
      summary.infinityCount += std::isinf(value);
      widen(summary.channelRanges[channel], summary.channelCounts[channel], {value, value}, isFinite(value));
    }
  }
}

}  // namespace

int64_t countWithin(std::span<const float> values, Interval interval) {
  return sumOverChunks(std::ssize(values), 4 * kChunkSize, [&](int64_t first, int64_t count) {
    return kernels().countWithin(values.subspan(first, count), interval);
  });
}

PowerSums PowerSums::about(double otherCentre) const {
  // The binomial theorem, one row of Pascal's triangle at a time.
  PowerSums moved{otherCentre, sums};
  for (size_t row = 1; row < sums.size(); ++row) {
    for (size_t k = sums.size() - 1; k >= row; --k)
      moved.sums[k] += (centre - otherCentre) * moved.sums[k - 1];
  }
  return moved;
}

PowerSums& PowerSums::operator+=(const PowerSums& other) {
  if (sums[0] == 0) return *this = other;
  const PowerSums moved = other.about(centre);
  for (size_t k = 0; k < sums.size(); ++k) sums[k] += moved.sums[k];
  return *this;
}

Summary::Summary(std::span<const float> values, const ChannelLayout& givenLayout)
    : finiteCount(countWithin(values, kFiniteValues)) {
  if (values.empty()) return;
  const int64_t size = std::ssize(values);
  const ChannelLayout layout = givenLayout.size() == size ? givenLayout : ChannelLayout{1, 1, size};
  if (finiteCount == size) {
    channelRanges = tileRanges(values, tile(layout, {}));
    channelCounts.assign(layout.channels, layout.outer * layout.inner);
  } else {
    channelRanges.resize(layout.channels);
    channelCounts.resize(layout.channels);
    summarizeSpoiledChannels(values, layout, *this);
  }
  if (finiteCount == 0) return;

  int64_t seen = 0;
  for (int64_t c = 0; c < layout.channels; ++c) widen(range, seen, channelRanges[c], channelCounts[c]);
  const float nearZero = std::nextafter(1e-7F, 0.0F);  // 1e-7F lies just above 1e-7
  nearZeroCount = countWithin(values, {-nearZero, nearZero});
  std::vector<float> buffer;
  powers = powerSumsOf(finiteValues(values, buffer));
}

std::span<const float> Summary::finiteValues(std::span<const float> values,
                                             std::vector<float>& buffer) const {
  if (finiteCount == std::ssize(values)) return values;
  buffer.resize(finiteCount);
  std::ranges::copy_if(values, buffer.begin(), isFinite);
  return buffer;
}

Summary& Summary::operator+=(const Summary& other) {
  widen(range, finiteCount, other.range, other.finiteCount);
  nanCount += other.nanCount;
  infinityCount += other.infinityCount;
  nearZeroCount += other.nearZeroCount;
  powers += other.powers;
  channelRanges.resize(std::max(channelRanges.size(), other.channelRanges.size()));
  channelCounts.resize(channelRanges.size());
  for (size_t c = 0; c < other.channelRanges.size(); ++c) {
    widen(channelRanges[c], channelCounts[c], other.channelRanges[c], other.channelCounts[c]);
  }
  return *this;
}

void Summary::mergeChannels() {
  channelRanges = {range};
  channelCounts = {finiteCount};
}

Statistics Summary::statistics() const {
  Statistics result{finiteCount, nanCount, infinityCount, range.low, range.high};
  result.channelRanges = channelRanges;
  if (finiteCount == 0) return result;
  const auto count = static_cast<double>(finiteCount);
  result.mean = powers.centre + powers.sums[1] / count;
  const PowerSums central = powers.about(result.mean);
  const double variance = std::max(central.sums[2] / count, 0.0);
  result.standardDeviation = std::sqrt(variance);
  result.kurtosis = variance > 0 ? central.sums[4] / count / variance / variance - 3 : 0;
  result.sparsity = static_cast<double>(nearZeroCount) / count;
  return result;
}

Interval outlierFences(const Statistics& statistics) {
  static_assert(kPercentileRanks[3] == 25 && kPercentileRanks[5] == 75);
  const double lower = statistics.percentiles[3];
  const double upper = statistics.percentiles[5];
  const double low = std::max(lower - 1.5 * (upper - lower), statistics.min);
  const double high = std::min(upper + 1.5 * (upper - lower), statistics.max);
  // Rounded inwards, the fences hold the same float32 values as the exact ones.
  Interval fences{static_cast<float>(low), static_cast<float>(high)};
  if (fences.low < low) fences.low = std::nextafter(fences.low, kFiniteValues.high);
  if (fences.high > high) fences.high = std::nextafter(fences.high, kFiniteValues.low);
  return fences;
}

}  // namespace quantscope

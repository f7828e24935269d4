#include "core/stats/distribution.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "core/formats/tiles.h"
#include "core/stats/histogram_ranges.h"

namespace quantscope {
namespace {

// At a momentum of 0.99, what came before this many samples weighs less than 0.004%.
constexpr int64_t kRememberedSamples = 1024;

using Sums = Distribution::ChannelMeans;

Sums added(Sums a, const Sums& b) {
  return {a.value + b.value, a.square + b.square, a.peak + b.peak};
}

// In groups that the compiler can do on vectors.
Sums sumsOf(std::span<const float> values) {
  std::array<double, 8> plain{};
  std::array<double, 8> squares{};
  size_t at = 0;
  for (; at + plain.size() <= values.size(); at += plain.size()) {
#pragma GCC unroll 8
    for (size_t i = 0; i < plain.size(); ++i) {
      const double value = values[at + i];
      plain[i] += value;
      squares[i] += value * value;
    }
  }
  Sums sums{std::reduce(plain.begin(), plain.end()), std::reduce(squares.begin(), squares.end())};
  for (const double value : values.subspan(at)) sums = added(sums, {value, value * value});
  return sums;
}

std::vector<Sums> sumsByChannel(std::span<const float> values, int64_t channels, int64_t inner) {
  std::vector<Sums> sums(channels);
  for (size_t at = 0; at < values.size();) {
    for (Sums& sum : sums) {
      const double value = values[at];
      sum = added(sum, inner == 1 ? Sums{value, value * value} : sumsOf(values.subspan(at, inner)));
      at += inner;
    }
  }
  return sums;
}

Interval blend(Interval from, Interval to, double share) {
  return {static_cast<float>(std::lerp(from.low, to.low, share)),
          static_cast<float>(std::lerp(from.high, to.high, share))};
}

}  // namespace

Distribution::Distribution(std::span<const float> sample, const ChannelLayout& layout)
    : summary_(sample, layout), histogram_(sample) {
  std::vector<float> cleaned;
  if (nonFiniteCount() > 0) {
    cleaned.assign(sample.begin(), sample.end());
    std::ranges::replace_if(cleaned, [](float value) { return !std::isfinite(value); }, 0.0F);
    sample = cleaned;
  }
  const int64_t channels = std::ssize(channelRanges());
  channelSums_ = sumsByChannel(sample, channels, channels == 1 ? std::ssize(sample) : layout.inner);
  for (int64_t c = 0; c < channels; ++c) channelSums_[c].peak = reachOf(channelRanges()[c]);
  if (finiteCount() > 0) {
    sampleRanges_ = {extremes()};
    sampleCount_ = 1;
  }
}

Distribution& Distribution::operator+=(const Distribution& later) {
  addChannels(later);
  histogram_ += later.histogram_;
  sampleRanges_.insert(sampleRanges_.end(), later.sampleRanges_.begin(), later.sampleRanges_.end());
  sampleCount_ += later.sampleCount_;
  while (std::ssize(sampleRanges_) > kRememberedSamples) {
    const auto averaged = static_cast<double>(sampleCount_ - std::ssize(sampleRanges_) + 2);
    sampleRanges_[0] = blend(sampleRanges_[0], sampleRanges_[1], 1 / averaged);
    sampleRanges_.erase(sampleRanges_.begin() + 1);
  }
  return *this;
}

void Distribution::addChannels(const Distribution& later) {
  const std::vector<Sums>& sums = later.channelSums_;
  if (channelSums_.empty() || sums.empty() || sums.size() == channelSums_.size()) {
    channelSums_.resize(std::max(channelSums_.size(), sums.size()));
    for (size_t c = 0; c < sums.size(); ++c) channelSums_[c] = added(channelSums_[c], sums[c]);
    summary_ += later.summary_;
    return;
  }
  const Sums earlier = std::accumulate(channelSums_.begin(), channelSums_.end(), Sums(), added);
  channelSums_ = {std::accumulate(sums.begin(), sums.end(), earlier, added)};
  Summary merged = later.summary_;
  merged.mergeChannels();
  summary_.mergeChannels();
  summary_ += merged;
}

int64_t Distribution::finiteCount() const {
  return summary_.finiteCount;
}

int64_t Distribution::nonFiniteCount() const {
  return summary_.nanCount + summary_.infinityCount;
}

Interval Distribution::extremes() const {
  return summary_.range;
}

const std::vector<Interval>& Distribution::channelRanges() const {
  return summary_.channelRanges;
}

std::vector<Distribution::ChannelMeans> Distribution::channelMeans() const {
  std::vector<ChannelMeans> means = channelSums_;
  const auto samples = static_cast<double>(std::max<int64_t>(sampleCount_, 1));
  for (size_t c = 0; c < means.size(); ++c) {
    const auto count = static_cast<double>(std::max<int64_t>(summary_.channelCounts[c], 1));
    means[c] = {means[c].value / count, means[c].square / count, means[c].peak / samples};
  }
  return means;
}

Interval Distribution::movingAverage(double momentum) const {
  Interval average = sampleRanges_.front();
  for (const Interval range : sampleRanges_) average = blend(range, average, momentum);
  return average;
}

Interval Distribution::chooseRange(const RangeMethod& method, int levels, bool symmetric) const {
  using enum RangeMethod::Kind;
  if (finiteCount() == 0 || method.kind == MinMax) return extremes();
  if (method.kind == MovingAverage) return movingAverage(method.parameter);
  const Cumulative histogram(histogram_.bins(extremes()));
  const Interval chosen = method.kind == Percentile ? percentileRange(histogram, method.parameter)
                          : method.kind == Mse      ? leastErrorRange(histogram, levels, symmetric)
                                                    : leastDivergenceRange(histogram, levels, symmetric);
  // A percentile of values that are nearly all zero would clip away all the others.
  return reachOf(chosen) > 0 ? chosen : extremes();
}

Statistics Distribution::statistics() const {
  Statistics result = summary_.statistics();
  if (finiteCount() == 0) return result;
  const Cumulative histogram(histogram_.bins(extremes()));
  for (size_t i = 0; i < kPercentileRanks.size(); ++i) {
    const int64_t rank = kPercentileRanks[i] * (finiteCount() - 1) / 100;
    result.percentiles[i] = histogram.valueAt(static_cast<double>(rank) + 0.5);
  }
  const Interval fences = outlierFences(result);
  const double within = histogram.countUpTo(fences.high) - histogram.countBelow(fences.low);
  result.outlierRatio = std::clamp(1 - within / histogram.total(), 0.0, 1.0);

  result.histogram.range = extremes();
  int64_t drawn = 0;
  for (int bin = 1; bin <= kDrawnBins; ++bin) {
    const double edge = std::lerp(result.min, result.max, static_cast<double>(bin) / kDrawnBins);
    const int64_t below = edge < result.max ? std::llround(histogram.countBelow(edge)) : finiteCount();
    result.histogram.counts.push_back(below - std::exchange(drawn, below));
  }
  return result;
}

}  // namespace quantscope

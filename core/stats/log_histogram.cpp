#include "core/stats/log_histogram.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace quantscope {
namespace {

constexpr int kShift = 16;
constexpr int kOctave = 1 << (23 - kShift);  // keys
constexpr int kSign = 256 * kOctave;
constexpr int kFirstInfinite = 255 * kOctave;
constexpr int kFirstFine = (127 - 24) * kOctave;

// Neighbours often share a bin, above all that of zero; counters of their own save them from
// waiting for each other.
constexpr int kCopies = 2;
using Counters = std::array<uint32_t, kCopies>;

double magnitudeOf(int key) {
  return std::bit_cast<float>(static_cast<uint32_t>(key) << kShift);
}

void count(std::span<const float> values, Counters* table) {
  const auto keyOf = [](float value) { return std::bit_cast<uint32_t>(value) >> kShift; };
  size_t i = 0;
  for (; i + 4 <= values.size(); i += 4) {
    ++table[keyOf(values[i])][0];
    ++table[keyOf(values[i + 1])][1];
    ++table[keyOf(values[i + 2])][0];
    ++table[keyOf(values[i + 3])][1];
  }
  for (; i < values.size(); ++i) ++table[keyOf(values[i])][0];
}

// Calls take(key, count) for the occupied bins, in ascending order of value, and empties the table.
template <class Take>
void drain(Counters* table, const Take& take) {
  static constexpr std::array<Counters, kOctave> kEmpty{};
  for (int step = -256; step < 256; ++step) {
    const bool negative = step < 0;
    const int firstKey = (negative ? -step - 1 : step) * kOctave;
    Counters* const octave = table + firstKey + (negative ? kSign : 0);
    if (std::memcmp(octave, kEmpty.data(), sizeof(kEmpty)) == 0) continue;
    for (int i = 0; i < kOctave && firstKey < kFirstInfinite; ++i) {
      const int offset = negative ? kOctave - 1 - i : i;
      const int key = firstKey < kFirstFine ? firstKey : firstKey + offset;
      const int64_t found = int64_t{octave[offset][0]} + octave[offset][1];
      if (found > 0) take(negative ? -key : key, found);
    }
    std::memset(octave, 0, sizeof(kEmpty));
  }
}

}  // namespace

LogHistogram::LogHistogram(std::span<const float> values) {
  constexpr size_t kMostAtOnce = size_t{1} << 31;  // for 32-bit counters
  thread_local std::vector<Counters> table(2 * kSign);
  entries_.reserve(std::min<size_t>(values.size(), 64 * kOctave));
  count(values.first(std::min(values.size(), kMostAtOnce)), table.data());
  drain(table.data(), [&](int key, int64_t found) {
    if (entries_.empty() || entries_.back().key != key) entries_.push_back({key, 0});
    entries_.back().count += found;
  });
  entries_.shrink_to_fit();
  if (values.size() > kMostAtOnce) *this += LogHistogram(values.subspan(kMostAtOnce));
}

LogHistogram& LogHistogram::operator+=(const LogHistogram& other) {
  std::vector<Entry> merged;
  merged.reserve(entries_.size() + other.entries_.size());
  auto own = entries_.begin();
  for (Entry entry : other.entries_) {
    for (; own != entries_.end() && own->key < entry.key; ++own) merged.push_back(*own);
    if (own != entries_.end() && own->key == entry.key) entry.count += own++->count;
    merged.push_back(entry);
  }
  merged.insert(merged.end(), own, entries_.end());
  entries_.assign(merged.begin(), merged.end());
  return *this;
}

std::vector<LogHistogram::Bin> LogHistogram::bins(Interval extremes) const {
  const auto trim = [&](double value) { return std::clamp<double>(value, extremes.low, extremes.high); };
  std::vector<Bin> result;
  result.reserve(entries_.size());
  for (const Entry entry : entries_) {
    const int key = std::abs(static_cast<int>(entry.key));
    const double inner = magnitudeOf(key);
    const double outer = key == 0 ? 0 : magnitudeOf(key + (key < kFirstFine ? kOctave : 1));
    result.push_back({trim(entry.key < 0 ? -outer : inner), trim(entry.key < 0 ? -inner : outer),
                      static_cast<double>(entry.count)});
  }
  return result;
}

Cumulative::Cumulative(std::vector<LogHistogram::Bin> bins) : bins_(std::move(bins)), before_{0} {
  for (const LogHistogram::Bin& bin : bins_) before_.push_back(before_.back() + bin.count);
}

double Cumulative::countBelow(double value) const {
  return countInto(std::ranges::lower_bound(bins_, value, {}, &LogHistogram::Bin::high), value);
}

double Cumulative::countUpTo(double value) const {
  return countInto(std::ranges::upper_bound(bins_, value, {}, &LogHistogram::Bin::high), value);
}

double Cumulative::countInto(std::vector<LogHistogram::Bin>::const_iterator bin, double value) const {
  const double before = before_[bin - bins_.begin()];
  if (bin == bins_.end() || value <= bin->low) return before;
  return before + bin->count * (value - bin->low) / (bin->high - bin->low);
}

double Cumulative::valueAt(double count) const {
  const auto index = std::upper_bound(before_.begin() + 1, before_.end() - 1, count) - before_.begin() - 1;
  const LogHistogram::Bin& bin = bins_[index];
  return bin.low + (bin.high - bin.low) * std::clamp((count - before_[index]) / bin.count, 0.0, 1.0);
}

}  // namespace quantscope

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/tensor/range_method.h"

namespace quantscope {

// Counts of values by their leading bits. The bins are fixed, so histograms merge exactly, and a far
// outlier takes no resolution from the rest. A bin is under 0.8% of its values wide, or an octave below
// 2⁻²⁴; only occupied bins take memory.
class LogHistogram {
 public:
  LogHistogram() = default;
  explicit LogHistogram(std::span<const float> values);  // leaves out those that are not finite

  LogHistogram& operator+=(const LogHistogram& other);

  struct Bin {
    double low;  // equal to `high` for the zeros
    double high;
    double count;
  };
  // Ascending, and trimmed to the least and greatest of the values counted.
  std::vector<Bin> bins(Interval extremes) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(entries_);
  }

 private:
  struct Entry {
    int64_t key : 17;  // the leading bits of the magnitude, with the value's sign
    int64_t count : 47;
  };

  std::vector<Entry> entries_;  // by key
};

// Reads a histogram as if each bin's values were spread evenly over it.
class Cumulative {
 public:
  explicit Cumulative(std::vector<LogHistogram::Bin> bins);  // at least one

  const std::vector<LogHistogram::Bin>& bins() const { return bins_; }
  double total() const { return before_.back(); }
  double countBelow(double value) const;
  double countUpTo(double value) const;  // with the values equal to it
  double valueAt(double count) const;    // the inverse

 private:
  double countInto(std::vector<LogHistogram::Bin>::const_iterator bin, double value) const;

  std::vector<LogHistogram::Bin> bins_;
  std::vector<double> before_;  // one for each bin, and the total
};

}  // namespace quantscope

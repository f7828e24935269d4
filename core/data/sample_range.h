#pragma once

#include <algorithm>

#include "core/data/samples.h"

namespace quantscope {

// Some of a set's samples, spread evenly over all of it, since sets are often sorted.
struct SampleRange {
  const Samples* samples;
  int64_t count;

  static SampleRange all(const Samples& samples) { return {&samples, samples.count()}; }
  static SampleRange spread(const Samples& samples, int64_t most) {
    return {&samples, std::min(most, samples.count())};
  }
  int64_t at(int64_t i) const { return i * samples->count() / count; }
  std::vector<int64_t> indices() const {
    std::vector<int64_t> all(count);
    for (int64_t i = 0; i < count; ++i) all[i] = at(i);
    return all;
  }
};

}  // namespace quantscope

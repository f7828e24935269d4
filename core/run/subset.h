#pragma once

#include <cstdint>
#include <vector>

#include "core/data/samples.h"

namespace quantscope {

// Some of a set's samples, spread evenly over all of it, since sets are often sorted.
struct SampleRange {
  const Samples* samples;
  int64_t count;
  std::vector<int64_t> picks;  // for a fitted plan: it is spread over these alone, the held-out ones first

  static SampleRange all(const Samples& samples) { return spread(samples, INT64_MAX); }
  static SampleRange spread(const Samples& samples, int64_t most);
  static SampleRange heldOut(const Samples& samples, int64_t most);  // may be empty

  SampleRange withFitted() const;  // of all held-out ones: followed by all others
  bool judgesAFit() const { return !picks.empty(); }
  int64_t at(int64_t i) const;
  std::vector<int64_t> indices() const;
};

// At most `most` of `count` samples, in an order of which any beginning is spread over all of them, and has
// its share of held-out ones.
std::vector<int64_t> spreadSamples(int64_t count, int64_t most);

}  // namespace quantscope

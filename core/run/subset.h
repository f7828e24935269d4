#pragma once

#include <vector>

#include "core/data/samples.h"

namespace quantscope {

// The most that a run may cost, though it gets one sample in any case. Where the input is no text, a token is
// 768 values, as in a vision transformer's patch.
struct Budget {
  int64_t samples = INT64_MAX;
  int64_t tokens = INT64_MAX;
};

// Which of a set's samples a run takes. They are spread over all of it, since sets are often sorted.
struct Subset {
  enum class Role {
    Calibrate,  // any, in an order of which each beginning is spread too
    Fit,        // the same without the held-out ones
    Validate,   // the held-out ones, which may be none
    Test,       // any, at even steps
  };

  static Subset of(const Samples& samples, Role role = Role::Test, Budget budget = {});
  static Subset one(const Samples& samples, int64_t index) { return {&samples, {index}}; }

  int64_t count() const { return std::ssize(picks); }
  Subset sorted() const;      // which is the quickest to read
  Subset withFitted() const;  // of all held-out ones: followed by all others

  const Samples* samples;
  std::vector<int64_t> picks;
  bool judgesAFit = false;  // it starts with held-out ones
};

}  // namespace quantscope

#pragma once

#include <memory>
#include <vector>

#include "core/base/cache.h"
#include "core/plan/scheme.h"
#include "core/prepare/prepared_model.h"
#include "core/stats/distribution.h"

namespace quantscope {

// One grid serves all of an activation's channels, so quiet ones get few of its steps. Dividing each by
// a power of its range gives them more, and leaves the weights that read them less even. This picks the
// power from the measured ranges and mean squares. Safe from any thread.
class Equalizer {
 public:
  struct Reader {
    const PreparedLayer* layer;
    Scheme scheme;
  };
  struct Case {
    const Distribution* distribution;
    Fingerprint identity;  // of the distribution
    Interval covered;
    std::vector<Reader> readers;
    bool free = false;  // weights on both sides take up the factors, so no node is added
  };
  struct Result {
    std::vector<float> factors;  // at most 1; none where too little is gained
    Interval span;               // of the divided values, with room to spare
  };

  std::shared_ptr<const Result> equalize(const Case& input) const;

 private:
  mutable Cache<Result> results_;
};

// A factor for each input channel, spread over a dense product's weights as WeightScaling::inputs.
std::vector<float> spreadOverTaps(const std::vector<float>& factors, const Product& product);

}  // namespace quantscope

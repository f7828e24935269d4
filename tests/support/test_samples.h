#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "core/data/samples.h"
#include "tests/support/test_models.h"

namespace quantscope::test {

// Samples held in memory, which count how often they are read.
class ListedSamples : public Samples {
 public:
  explicit ListedSamples(std::vector<Feed> feeds) : feeds_(std::move(feeds)) {
    origin = "a list";
    for (const Feed& feed : feeds_) {
      for (const auto& [name, tensor] : feed)
        identity = fingerprint(identity, name, TensorSource::of(tensor).identity);
    }
  }

  int64_t count() const override { return std::ssize(feeds_); }
  Feed read(int64_t index) const override {
    ++reads;
    return feeds_.at(index);
  }

  std::optional<PictureFrame> frameOf(int64_t /*index*/, int64_t /*row*/) const override { return frame; }

  std::optional<PictureFrame> frame;
  mutable std::atomic<int> reads = 0;

 private:
  std::vector<Feed> feeds_;
};

// Seeded normal values for one input called "x".
inline std::shared_ptr<ListedSamples> randomSamples(const Shape& shape, int count = 16, unsigned seed = 100) {
  std::vector<Feed> feeds;
  feeds.reserve(count);
  for (int i = 0; i < count; ++i) feeds.push_back({{"x", randomTensor(shape, seed + i)}});
  return std::make_shared<ListedSamples>(std::move(feeds));
}

inline Data dataOf(const std::shared_ptr<const Samples>& samples) {
  return {samples, samples};
}

}  // namespace quantscope::test

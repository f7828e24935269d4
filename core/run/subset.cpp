#include "core/run/subset.h"

#include <algorithm>

namespace quantscope {

SampleRange SampleRange::spread(const Samples& samples, int64_t most) {
  return {&samples, std::min(most, samples.count())};
}

SampleRange SampleRange::heldOut(const Samples& samples, int64_t most) {
  std::vector<int64_t> indices;
  for (int64_t index = 0; index < samples.count(); ++index) {
    if (samples.isHeldOut(index)) indices.push_back(index);
  }
  return {&samples, std::min<int64_t>(most, std::ssize(indices)), std::move(indices)};
}

SampleRange SampleRange::withFitted() const {
  SampleRange all{samples, samples->count(), picks};
  for (int64_t index = 0; index < all.count; ++index) {
    if (!samples->isHeldOut(index)) all.picks.push_back(index);
  }
  return all;
}

int64_t SampleRange::at(int64_t i) const {
  return judgesAFit() ? picks[i * std::ssize(picks) / count] : i * samples->count() / count;
}

std::vector<int64_t> SampleRange::indices() const {
  std::vector<int64_t> all(count);
  for (int64_t i = 0; i < count; ++i) all[i] = at(i);
  return all;
}

std::vector<int64_t> spreadSamples(int64_t count, int64_t most) {
  std::vector<int64_t> starts{0};
  int64_t stride = 8;
  while (stride < count) stride *= 2;
  for (stride /= 2; stride >= 8 && 8 * std::ssize(starts) < 2 * most; stride /= 2) {
    for (size_t i = 0, known = starts.size(); i < known; ++i) starts.push_back(starts[i] + stride);
  }
  std::vector<int64_t> order;
  for (const int64_t start : starts) {
    for (int64_t i = start; i < std::min(start + 8, count) && std::ssize(order) < most; ++i)
      order.push_back(i);
  }
  return order;
}

}  // namespace quantscope

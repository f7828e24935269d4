#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace quantscope {

// One calibration sample in eight takes no part in fitting weights, so that it can judge them. Of fewer than
// four, none can be spared.
constexpr bool isHeldBack(int64_t sample) {
  return sample % 8 == 3;
}

// At most `most` of the samples, in an order of which any beginning is spread over all of them, and holds
// back its share.
inline std::vector<int64_t> spreadSamples(int64_t count, int64_t most) {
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

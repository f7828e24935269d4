#include <cmath>

#include "core/search/search.h"

namespace quantscope {

// The least error within a number of bytes. Only the written graph tells what a file takes beyond its layers.
void fitWithinSize(Search& search) {
  const double limit = std::floor(search.criteria().goal().limitOn(kMegabytes)->value * 1e6 + 1e-3);
  double overhead = 0;
  for (int attempt = 0;; ++attempt) {
    const double budget = limit - overhead - 64 * attempt * attempt;
    const Choice choice = quietestWithin(search.knapsack(), budget);
    const double price = totalOf(search.knapsack(), choice).price;
    const auto bytes = static_cast<double>(search.estimate(choice).fileBytes);
    if (price > budget || (attempt > 0 && bytes <= limit)) {
      search.measure(choice);
      return;
    }
    overhead = bytes - price;
  }
}

}  // namespace quantscope

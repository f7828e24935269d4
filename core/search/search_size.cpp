// The least error within a number of bytes.

#include "core/search/search.h"

namespace quantscope {
namespace {

Choice chooseWithin(Search& search, double limit) {
  for (int attempt = 0;; ++attempt) {
    const std::optional<int64_t> overhead = search.overheadBytes();
    const double budget = limit - static_cast<double>(overhead.value_or(0) + 64 * attempt * attempt);
    Choice choice = search.settle([&](const Knapsack& knapsack) { return quietestWithin(knapsack, budget); });
    const bool fits = static_cast<double>(search.estimate(choice).fileBytes) <= limit;
    const bool smallest = totalOf(search.knapsack(), choice).price > budget;
    if (smallest || (overhead && fits)) return choice;
  }
}

}  // namespace

void fitWithinSize(Search& search) {
  const double limit = std::floor(search.criteria().goal().limitOn(kMegabytes)->value * 1e6 + 1e-3);
  for (int round = 0; round < Search::kRounds; ++round) {
    search.probe(chooseWithin(search, limit));
    search.measure(chooseWithin(search, limit));
  }
}

}  // namespace quantscope

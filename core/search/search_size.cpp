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

void pursue(Search& search, double limit) {
  search.openSpace(SearchSpace::Price::Bytes);
  for (int round = 0; round < Search::kRounds; ++round) {
    search.probe(chooseWithin(search, limit));
    search.measure(chooseWithin(search, limit), false);
  }
}

bool meets(const FrontierPoint& point, double limit) {
  return static_cast<double>(point.bytes) <= limit;
}

Strategy::Rank rankOf(const Search& search, const Search::Tried& tried, double limit) {
  const auto bytes = static_cast<double>(tried.point.bytes);
  if (!meets(tried.point, limit)) return {2, bytes, bytes};
  const bool givesUpIntegers = search.wantsIntegers() && !tried.choice;
  return {givesUpIntegers, tried.score.steadyNoise, bytes};
}

}  // namespace

const Strategy kWithinSize{pursue, meets, rankOf};

}  // namespace quantscope

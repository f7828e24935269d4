// The smallest file, or the most work on integers, whose output keeps an SQNR.

#include <algorithm>
#include <limits>

#include "core/search/search.h"

namespace quantscope {
namespace {

using Tried = Search::Tried;

constexpr int kExtraTries = 6;
constexpr double kFirstGapDb = -1;
constexpr double kAlikeDb = 3;

double predictedDb(const Knapsack& knapsack, const Choice& choice) {
  return decibelsOfNoise(totalOf(knapsack, choice).noise);
}

// What plans keep on new data, less what their layers predict, around plans that are predicted `near` this.
double gapDb(const Search& search, const Knapsack& knapsack, double near) {
  double gaps = 0;
  double weights = 0;
  for (const Tried& tried : search.tried()) {
    if (!tried.choice) continue;
    const double predicted = predictedDb(knapsack, *tried.choice);
    if (!std::isfinite(tried.score.safeDb - predicted)) continue;
    const double weight = 1 / (1 + std::pow((predicted - near) / kAlikeDb, 2));
    gaps += weight * (tried.score.safeDb - predicted);
    weights += weight;
  }
  return weights > 0 ? gaps / weights : kFirstGapDb;
}

// A few flipped decisions sway a figure by decibels, and of several plans, the cheapest that passes is
// likely a lucky one. So the plans around it must bear it out.
bool isSafe(const Search& search, const Tried& tried, double limit) {
  if (tried.score.safeDb < limit || !tried.choice) return tried.score.safeDb >= limit;
  const Knapsack knapsack = search.knapsack();
  const double predicted = predictedDb(knapsack, *tried.choice);
  return std::isinf(tried.score.safeDb) || predicted + gapDb(search, knapsack, predicted) >= limit;
}

Choice chooseAbove(Search& search, double limit) {
  return search.settle([&](const Knapsack& knapsack) {
    const double near = limit - gapDb(search, knapsack, limit);
    return cheapestBelow(knapsack, noiseOfDecibels(limit - gapDb(search, knapsack, near)));
  });
}

// Aims higher until the floor holds, then halves the gap between the prices at which it does and does not.
void closeIn(Search& search, double limit) {
  for (int i = 0; i < kExtraTries; ++i) {
    const Knapsack items = search.knapsack();
    std::vector<double> prices;
    double enough = std::numeric_limits<double>::infinity();
    for (const Tried& tried : search.tried()) {
      if (!tried.choice) continue;
      prices.push_back(totalOf(items, *tried.choice).price);
      if (isSafe(search, tried, limit)) enough = std::min(enough, prices.back());
    }
    if (std::isinf(enough)) {
      search.measure(chooseAbove(search, limit + 0.5 * std::exp2(i)), true);
      continue;
    }
    double tooLittle = 0.7 * enough;
    for (const double price : prices) {
      if (price < enough) tooLittle = std::max(tooLittle, price);
    }
    if (tooLittle > 0.98 * enough) return;
    const double budget = (tooLittle + enough) / 2;
    search.measure(search.settle([&](const Knapsack& knapsack) { return quietestWithin(knapsack, budget); }),
                   true);
  }
}

void pursue(Search& search, double limit) {
  search.openSpace(search.wantsIntegers() ? SearchSpace::Price::FloatWork : SearchSpace::Price::Bytes);
  for (int round = 0; round < Search::kRounds; ++round) {
    search.probe(chooseAbove(search, limit));
    search.measure(chooseAbove(search, limit), true);
  }
  closeIn(search, limit);
}

bool meets(const FrontierPoint& point, double limit) {
  return point.sqnrDb >= limit;
}

Strategy::Rank rankOf(const Search& search, const Tried& tried, double limit) {
  const auto bytes = static_cast<double>(tried.point.bytes);
  if (!meets(tried.point, limit)) return {3, -tried.point.sqnrDb, bytes};
  if (search.wantsIntegers() && !tried.choice) return {2, bytes, bytes};
  if (!isSafe(search, tried, limit)) return {1, -tried.score.safeDb, bytes};
  return {0, search.wantsIntegers() ? totalOf(search.knapsack(), *tried.choice).price : bytes, bytes};
}

}  // namespace

const Strategy kAboveFloor{pursue, meets, rankOf};

}  // namespace quantscope

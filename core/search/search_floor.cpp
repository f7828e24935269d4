// The lowest price that keeps the limits on quality.

#include <algorithm>
#include <set>

#include "core/search/search.h"

namespace quantscope {
namespace {

constexpr int kRounds = 3;  // of correcting the budget's scale
constexpr int kHalvings = 4;
constexpr double kUsualDb = 25;  // where the first look at the gap is taken

Choice chooseWithRoom(const Search& search, double roomDb) {
  double aim = kUsualDb;
  for (int look = 0; look < 3; ++look) aim = roomDb - search.gapDb(aim);
  return cheapestBelow(search.knapsack(), noiseOfDecibels(aim));
}

bool holdsTheFloor(const Search& search) {
  return std::ranges::any_of(
      search.tried(), [&](const Search::Tried& tried) { return tried.current && search.isSafe(tried); });
}

// Halves the gap between the prices at which the floor does and does not hold.
void closeIn(Search& search) {
  const Knapsack& items = search.knapsack();
  for (int i = 0; i < kHalvings && holdsTheFloor(search); ++i) {
    std::set<double> prices;
    double enough = kInfinity;
    for (const Search::Tried& tried : search.tried()) {
      if (!tried.current) continue;
      const double price = *prices.insert(totalOf(items, *tried.choice).price).first;
      if (search.isSafe(tried)) enough = std::min(enough, price);
    }
    const double tooLittle = enough > *prices.begin() ? *std::prev(prices.find(enough)) : 0.85 * enough;
    if (tooLittle > 0.98 * enough) return;
    search.measure(quietestWithin(items, (tooLittle + enough) / 2));
  }
}

}  // namespace

void keepAboveFloor(Search& search) {
  for (int round = 0; round < kRounds; ++round) search.measure(chooseWithRoom(search, 0));
  for (const double roomDb : {0.5, 2.0, 6.0, 15.0, 40.0}) {
    if (!holdsTheFloor(search)) search.measure(chooseWithRoom(search, roomDb));
  }
  closeIn(search);
}

}  // namespace quantscope

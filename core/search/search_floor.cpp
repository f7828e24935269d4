// The lowest price that keeps the limits on quality.

#include <algorithm>

#include "core/search/search.h"

namespace quantscope {
namespace {

constexpr int kRounds = 3;  // of correcting the budget's scale
constexpr int kExtraTries = 4;
constexpr double kUsualDb = 25;  // where the first look at the gap is taken

Choice chooseWithRoom(const Search& search, double roomDb) {
  double aim = kUsualDb;
  for (int look = 0; look < 3; ++look) aim = roomDb - search.gapDb(aim);
  return cheapestBelow(search.knapsack(), noiseOfDecibels(aim));
}

// Aims higher until the floor holds, then halves the gap between the prices at which it does and does not.
void closeIn(Search& search) {
  for (int i = 0; i < kExtraTries; ++i) {
    const Knapsack& items = search.knapsack();
    std::vector<double> prices;
    double enough = kInfinity;
    for (const Search::Tried& tried : search.tried()) {
      if (!tried.current) continue;
      prices.push_back(totalOf(items, *tried.choice).price);
      if (search.isSafe(tried)) enough = std::min(enough, prices.back());
    }
    if (std::isinf(enough)) {
      search.measure(chooseWithRoom(search, 0.5 * std::pow(4, i)));
      continue;
    }
    double tooLittle = 0.85 * enough;
    for (const double price : prices) {
      if (price < enough) tooLittle = std::max(tooLittle, price);
    }
    if (tooLittle > 0.98 * enough) return;
    search.measure(quietestWithin(items, (tooLittle + enough) / 2));
  }
}

}  // namespace

void keepAboveFloor(Search& search) {
  for (int round = 0; round < kRounds; ++round) search.measure(chooseWithRoom(search, 0));
  closeIn(search);
}

}  // namespace quantscope

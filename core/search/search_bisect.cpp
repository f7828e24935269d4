// For a limit that single layers do not predict, and that is slow to measure: a few plans along the frontier.

#include <algorithm>

#include "core/search/search.h"

namespace quantscope {

void bisectFrontier(Search& search, Toward toward) {
  constexpr int kSteps = 6;
  // Below the first a model is noise, and above the second it is as good as float.
  constexpr double kLowestDb = 0;
  constexpr double kHighestDb = 50;
  const auto meetsAt = [&](double decibels) {
    return search.measure(cheapestBelow(search.knapsack(), noiseOfDecibels(decibels))).meets;
  };
  const Knapsack& items = search.knapsack();
  const double cheapestDb = decibelsOfNoise(totalOf(items, quietestWithin(items, 0)).noise);
  double low = std::clamp(cheapestDb, kLowestDb, 2 * kHighestDb);
  double high = std::max(kHighestDb, low + kHighestDb / 2);
  bool met = false;
  for (int step = 0; step < kSteps; ++step) {
    const double middle = (low + high) / 2;
    const bool meets = meetsAt(middle);
    met = met || meets;
    (meets == (toward == Toward::Cheaper) ? high : low) = middle;
  }
  if (!met) meetsAt(toward == Toward::Cheaper ? 10 * kHighestDb : -10 * kHighestDb);
}

}  // namespace quantscope

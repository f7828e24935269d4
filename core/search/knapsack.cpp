#include "core/search/knapsack.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <queue>
#include <tuple>

namespace quantscope {
namespace {

constexpr size_t kLumpyGroups = 2;
constexpr int kBisections = 20;

Choice cheapest(const Knapsack& knapsack) {
  Choice choice;
  for (const auto& group : knapsack) {
    const auto first = std::ranges::min_element(
        group, {}, [](const Item& item) { return std::pair(item.price, item.noise); });
    choice.push_back(first - group.begin());
  }
  return choice;
}

// Takes, again and again, the step that removes the most noise for its price and still fits.
Choice upgrade(const Knapsack& knapsack, Choice choice, double budget, size_t fixedGroup,
               const std::function<void(const Choice&, double extra)>& onStep = {}) {
  double left = budget - totalOf(knapsack, choice).price;
  std::priority_queue<std::tuple<double, size_t, size_t>> steps;
  const auto queueBestStep = [&](size_t group) {
    const Item& current = knapsack[group][choice[group]];
    std::tuple<double, size_t, size_t> best{0, group, 0};
    for (size_t i = 0; i < knapsack[group].size(); ++i) {
      const double extra = knapsack[group][i].price - current.price;
      const double gain = (current.noise - knapsack[group][i].noise) / std::max(extra, 1e-9);
      if (extra <= left && gain > std::get<0>(best)) best = {gain, group, i};
    }
    if (std::get<0>(best) > 0) steps.push(best);
  };
  for (size_t group = 0; group < knapsack.size(); ++group) {
    if (group != fixedGroup) queueBestStep(group);
  }
  while (!steps.empty()) {
    const auto [gain, group, item] = steps.top();
    steps.pop();
    if (const double extra = knapsack[group][item].price - knapsack[group][choice[group]].price;
        extra <= left) {
      left -= extra;
      choice[group] = item;
      if (onStep) onStep(choice, extra);
    }
    queueBestStep(group);
  }
  return choice;
}

Choice quietestAtAnyLoad(const Knapsack& knapsack, double budget) {
  const Choice start = cheapest(knapsack);
  Choice best = upgrade(knapsack, start, budget, knapsack.size());

  // Greed misjudges a layer whose one step takes much of the budget, so try each item of the largest.
  std::vector<size_t> bySize(knapsack.size());
  std::iota(bySize.begin(), bySize.end(), 0);
  std::ranges::stable_sort(bySize, std::greater(), [&](size_t group) {
    return std::ranges::max(knapsack[group], {}, &Item::price).price;
  });
  bySize.resize(std::min(bySize.size(), kLumpyGroups));
  for (const size_t group : bySize) {
    Choice forced = start;
    for (forced[group] = 0; forced[group] < knapsack[group].size(); ++forced[group]) {
      if (totalOf(knapsack, forced).price > budget) continue;
      Choice other = upgrade(knapsack, forced, budget, group);
      if (totalOf(knapsack, other).noise < totalOf(knapsack, best).noise) best = std::move(other);
    }
  }
  return best;
}

}  // namespace

Item totalOf(const Knapsack& knapsack, const Choice& choice) {
  Item total;
  for (size_t i = 0; i < knapsack.size(); ++i) {
    total.price += knapsack[i][choice[i]].price;
    total.noise += knapsack[i][choice[i]].noise;
    total.load += knapsack[i][choice[i]].load;
  }
  return total;
}

// Load counts as noise, at the least rate that keeps it within its limit: a Lagrangian relaxation.
Choice quietestWithin(const Knapsack& knapsack, double budget) {
  Choice best = quietestAtAnyLoad(knapsack, budget);
  const Item unlimited = totalOf(knapsack, best);
  if (unlimited.load <= 1) return best;
  double low = -20;  // of the rate's binary logarithm, against the noise
  double high = 20;
  for (int i = 0; i < kBisections / 2; ++i) {
    const double middle = (low + high) / 2;
    Knapsack weighed = knapsack;
    for (auto& group : weighed) {
      for (Item& item : group) item.noise += std::exp2(middle) * unlimited.noise * item.load;
    }
    Choice choice = quietestAtAnyLoad(weighed, budget);
    const bool fits = totalOf(knapsack, choice).load <= 1;
    (fits ? high : low) = middle;
    if (fits) best = std::move(choice);
  }
  return best;
}

void walkFrontier(const Knapsack& knapsack,
                  const std::function<void(const Choice& choice, double price)>& visit) {
  const Choice start = cheapest(knapsack);
  double price = totalOf(knapsack, start).price;
  visit(start, price);
  upgrade(knapsack, start, std::numeric_limits<double>::max(), knapsack.size(),
          [&](const Choice& choice, double extra) { visit(choice, price += extra); });
}

Choice cheapestBelow(const Knapsack& knapsack, double noise) {
  Choice best = cheapest(knapsack);
  if (totalOf(knapsack, best).noise <= noise) return best;
  double low = totalOf(knapsack, best).price;
  best = quietestWithin(knapsack, std::numeric_limits<double>::max());
  double high = totalOf(knapsack, best).price;
  for (int i = 0; i < kBisections; ++i) {
    const double middle = (low + high) / 2;
    Choice choice = quietestWithin(knapsack, middle);
    if (totalOf(knapsack, choice).noise <= noise) {
      best = std::move(choice);
      high = middle;
    } else {
      low = middle;
    }
  }
  return best;
}

}  // namespace quantscope

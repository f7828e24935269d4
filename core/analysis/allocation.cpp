#include "core/analysis/allocation.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <queue>
#include <tuple>

namespace quantscope {
namespace {

constexpr size_t kLumpyMenus = 2;
constexpr int kBisections = 20;

Choice cheapest(const Menus& menus) {
  Choice choice;
  for (const auto& menu : menus) {
    const auto first = std::ranges::min_element(
        menu, {}, [](const Offer& offer) { return std::pair(offer.price, offer.noise); });
    choice.push_back(first - menu.begin());
  }
  return choice;
}

// Takes, again and again, the step that removes the most noise for its price and still fits.
Choice upgrade(const Menus& menus, Choice choice, double budget, size_t fixedMenu) {
  double left = budget - totalOf(menus, choice).price;
  std::priority_queue<std::tuple<double, size_t, size_t>> steps;
  const auto queueBestStep = [&](size_t menu) {
    const Offer& current = menus[menu][choice[menu]];
    std::tuple<double, size_t, size_t> best{0, menu, 0};
    for (size_t i = 0; i < menus[menu].size(); ++i) {
      const double extra = menus[menu][i].price - current.price;
      const double gain = (current.noise - menus[menu][i].noise) / std::max(extra, 1e-9);
      if (extra <= left && gain > std::get<0>(best)) best = {gain, menu, i};
    }
    if (std::get<0>(best) > 0) steps.push(best);
  };
  for (size_t menu = 0; menu < menus.size(); ++menu) {
    if (menu != fixedMenu) queueBestStep(menu);
  }
  while (!steps.empty()) {
    const auto [gain, menu, offer] = steps.top();
    steps.pop();
    if (const double extra = menus[menu][offer].price - menus[menu][choice[menu]].price; extra <= left) {
      left -= extra;
      choice[menu] = offer;
    }
    queueBestStep(menu);
  }
  return choice;
}

}  // namespace

Offer totalOf(const Menus& menus, const Choice& choice) {
  Offer total;
  for (size_t i = 0; i < menus.size(); ++i) {
    total.price += menus[i][choice[i]].price;
    total.noise += menus[i][choice[i]].noise;
  }
  return total;
}

Choice quietestWithin(const Menus& menus, double budget) {
  const Choice start = cheapest(menus);
  Choice best = upgrade(menus, start, budget, menus.size());

  // Greed misjudges a layer whose one step takes much of the budget, so try each offer of the largest.
  std::vector<size_t> bySize(menus.size());
  std::iota(bySize.begin(), bySize.end(), 0);
  std::ranges::stable_sort(bySize, std::greater(), [&](size_t menu) {
    return std::ranges::max(menus[menu], {}, &Offer::price).price;
  });
  bySize.resize(std::min(bySize.size(), kLumpyMenus));
  for (const size_t menu : bySize) {
    Choice forced = start;
    for (forced[menu] = 0; forced[menu] < menus[menu].size(); ++forced[menu]) {
      if (totalOf(menus, forced).price > budget) continue;
      Choice other = upgrade(menus, forced, budget, menu);
      if (totalOf(menus, other).noise < totalOf(menus, best).noise) best = std::move(other);
    }
  }
  return best;
}

Choice cheapestBelow(const Menus& menus, double noise) {
  Choice best = cheapest(menus);
  if (totalOf(menus, best).noise <= noise) return best;
  double low = totalOf(menus, best).price;
  best = quietestWithin(menus, std::numeric_limits<double>::max());
  double high = totalOf(menus, best).price;
  for (int i = 0; i < kBisections; ++i) {
    const double middle = (low + high) / 2;
    Choice choice = quietestWithin(menus, middle);
    if (totalOf(menus, choice).noise <= noise) {
      best = std::move(choice);
      high = middle;
    } else {
      low = middle;
    }
  }
  return best;
}

}  // namespace quantscope

#pragma once

#include <cstddef>
#include <vector>

// Choosing one offer from each of many menus, where both prices and noises add up.
namespace quantscope {

struct Offer {
  double price = 0;
  double noise = 0;
};
using Menus = std::vector<std::vector<Offer>>;
using Choice = std::vector<size_t>;  // an offer from each menu

Offer totalOf(const Menus& menus, const Choice& choice);

// The least noise found within the budget; the cheapest choice if that is over it already.
Choice quietestWithin(const Menus& menus, double budget);

// The lowest price found for at most this noise; the quietest choice if that is above it.
Choice cheapestBelow(const Menus& menus, double noise);

}  // namespace quantscope

#pragma once

#include <cstddef>
#include <functional>
#include <vector>

// The multiple-choice knapsack: one item is taken from each group, and both prices and noises add up.
namespace quantscope {

struct Item {
  double price = 0;
  double noise = 0;
  double load = 0;  // its share of a second resource, of which a choice has 1 in all
};
using Knapsack = std::vector<std::vector<Item>>;
using Choice = std::vector<size_t>;  // an item from each group

Item totalOf(const Knapsack& knapsack, const Choice& choice);

// The least noise found within the budget and the load; the cheapest choice if that is over it already.
Choice quietestWithin(const Knapsack& knapsack, double budget);

// The lowest price found for at most this noise; the quietest choice if that is above it.
Choice cheapestBelow(const Knapsack& knapsack, double noise);

// From the cheapest choice to the quietest, always by the step that removes the most noise for its price.
// No other choice beats one on this way in both, and no group ever steps back.
void walkFrontier(const Knapsack& knapsack,
                  const std::function<void(const Choice& choice, double price)>& visit);

}  // namespace quantscope

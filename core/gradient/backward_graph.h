#pragma once

#include <set>
#include <unordered_set>

#include "core/base/progress.h"
#include "core/gradient/rules/rule.h"

namespace quantscope {

// A gradient that is wanted.
struct GradientTap {
  static constexpr int kWhole = -1;

  std::string of;      // a node's output, or an initializer
  int input = kWhole;  // or else the part of this input's gradient that comes through that node
  std::string beside;  // a forward value that comes with it, if any; the node reads or makes it

  std::string name() const;  // of the gradient, in the backward graph
};

std::string incomingGradientOf(const std::string& value);

// The values that follow smoothly from `sources`, with those.
std::unordered_set<std::string> activeValues(const Network& network, std::unordered_set<std::string> sources);

// What the backward pass has reached so far.
struct BackwardFront {
  std::set<std::string> carried;    // they have a gradient that earlier nodes must take up
  std::set<std::string> lost;       // part of their gradient would have passed an operator without a rule
  std::set<std::string> obstacles;  // those operators
};

// Runs the graph on one sample, and keeps what rules need to know of each value.
Example exampleOf(const Network& forward, const Feed& feed, const Progress& progress);

// A graph that takes the inputs of `forward` and the incoming gradients of the carried values. It repeats as
// much of `forward` as it needs, and yields the taps that a gradient reaches, and the gradients of its active
// inputs. `front` moves to before it.
Network backwardGraph(const Network& forward, const Example& example,
                      const std::unordered_set<std::string>& active, std::span<const GradientTap> taps,
                      BackwardFront& front);

}  // namespace quantscope

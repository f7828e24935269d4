#pragma once

#include "core/run/runner.h"

namespace quantscope {

// A network without an If in its main graph, and the samples for which it computes what the original does.
struct Path {
  std::shared_ptr<const Network> network;
  Subset subset;
};

// Inlines the branches that the samples take. Each sample is in one of the results.
std::vector<Path> pathsTaken(const Runner& runner, const Path& whole, const Cuts& cuts,
                             const Progress& progress);

}  // namespace quantscope

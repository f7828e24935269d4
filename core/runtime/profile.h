#pragma once

#include <string>
#include <vector>

#include "core/data/samples.h"

namespace quantscope {

struct KernelTime {
  std::string name;  // of its node; a fusion makes it from that of a node or a result
  std::string op;
  double milliseconds = 0;
};

// The kernels of a run at the runtime's defaults, in order. Each has its least time of a few runs, which a
// busy machine sways least.
std::vector<KernelTime> profileKernels(const Network& network, const Feed& feed, const Progress& progress);

}  // namespace quantscope

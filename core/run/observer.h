#pragma once

#include <functional>

#include "core/run/subset.h"
#include "core/runtime/session.h"

namespace quantscope {

// What is done with a run's values; any member may be empty. `place` counts within the subset.
struct Observer {
  // These two are called on any thread. A tap lives no longer than its segment.
  std::function<void(int64_t place, Tensors outputs)> onOutputs;
  std::function<void(int64_t place, const std::string& value, const Tensor& tensor)> onTap;
  // Follows them in order, on the calling thread, so that sums do not depend on the thread count. For the
  // taps of a streamed model it is called after each segment.
  std::function<void(int64_t place)> merge;
};

// Runs a subset somehow: through the Runner, a deployed file, or another runtime.
using Execution = std::function<void(const Subset& subset, const Observer& observer)>;

}  // namespace quantscope

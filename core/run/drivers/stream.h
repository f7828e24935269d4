#pragma once

#include "core/run/drivers/forward.h"

// A model with a state is judged as it is deployed: each step gets the state that the same model made, so its
// errors add up along the stream.
namespace quantscope {

// One stream, from its start to the last step that is wanted. A sample that is no step is a stream of its
// own.
struct StreamRun {
  int64_t steps() const { return wanted.rbegin()->first - start + 1; }

  int64_t start = 0;
  std::multimap<int64_t, int64_t> wanted;  // for each sample, its place in the subset
};

std::vector<StreamRun> streamRunsOf(const Subset& subset);  // in the order of their first places

// Hands the wanted steps to Observer::onOutputs.
void runAlong(const StreamRun& run, const Samples& samples, const Forward& forward, const Observer& observer,
              Stage& stage, const Progress& progress);

}  // namespace quantscope

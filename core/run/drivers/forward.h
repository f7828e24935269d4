#pragma once

#include "core/run/observer.h"

namespace quantscope {

struct Model;

// A driver says how a sample is run: by one forward pass, along a stream (stream.h), or by generating
// (greedy.h). It needs no more of a model than this, and so serves any file in any runtime. Each `sample` has
// its own random draws.
using Forward = std::function<Tensors(const Feed& feed, int64_t sample, const Progress& progress)>;

// Of a float model that makes samples for another. It is loaded on the first call, within the memory budget.
Forward forwardThrough(std::shared_ptr<const Model> model);

// One pass for each sample, side by side. Steps of a stream run in turn, from its start. It has no taps.
Execution forwardEach(Forward forward, std::string stage, const Progress& progress);

}  // namespace quantscope

#pragma once

#include "core/gradient/backward_graph.h"
#include "core/run/runner.h"

namespace quantscope {

// One backward pass. `place` counts within the subset, and `tap` within `taps`.
struct Backpropagation {
  std::vector<GradientTap> taps;
  // The gradient of each output that has one. It is asked once all samples have been run forward.
  std::function<std::map<size_t, Tensor>(int64_t place)> directionsOf;
  std::function<void(int64_t place, Tensors outputs)> onOutputs;
  std::function<void(int64_t place, size_t tap, const Tensor& gradient, const Tensor& beside)>
      onTap;                                                     // on any thread
  std::function<void(std::span<const size_t> taps)> onComplete;  // all samples have given these
};

// Runs the samples forward and keeps the tensors between segments, on disk if they are large. Then takes all
// of them back through one segment at a time, so only that one is loaded. The network's opset is at least
// kGradientOpset.
BackwardFront backpropagate(const Runner& runner, const std::shared_ptr<const Network>& network,
                            const Cuts& cuts, const Subset& subset, const Backpropagation& pass,
                            const Progress& progress);

}  // namespace quantscope

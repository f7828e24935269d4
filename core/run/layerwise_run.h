#pragma once

#include <functional>
#include <span>

#include "core/model/slicer.h"
#include "core/run/runner.h"

namespace quantscope {

// Takes many samples through a model together, a few nodes at a time, in float and as it is being quantized.
// It holds only the tensors that later steps need, and gives up samples from the end if those grow too large.
class LayerwiseRun {
 public:
  using Values = std::vector<std::string>;  // of the main graph
  using Quantize = std::function<Network(Network)>;

  // Fixed, so that an export does not depend on the memory budget. What that does not hold is spilled.
  static constexpr int64_t kMostHeldBytes = 1'000'000'000;

  struct Sample {
    int64_t index;
    Feed exact;
    Feed quantized;
  };

  // `stops` holds the values that each step is to yield. The arguments must outlive it.
  LayerwiseRun(const Runner& runner, const Network& network, const Subset& subset, std::vector<Values> stops);

  // Runs the nodes that the next stop needs and that have not run yet. Throws Error where something other
  // than a numeric tensor would have to be held. Without `quantize`, only `exact` is filled.
  std::span<const Sample> advance(const Quantize& quantize, const Progress& progress);

 private:
  void schedule();

  const Runner& runner_;
  const Samples& samples_;
  Slicer slicer_;
  const onnx::GraphProto& graph_;
  std::vector<Values> stops_;
  std::vector<std::vector<int>> nodes_;              // of each step
  std::unordered_map<std::string, size_t> lastUse_;  // the step
  std::vector<Sample> held_;
  size_t step_ = 0;
  std::optional<MemoryBudget::Reservation> reservation_;  // for the held tensors
};

}  // namespace quantscope

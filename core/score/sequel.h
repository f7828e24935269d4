#pragma once

#include "core/score/objective.h"

namespace quantscope {

// The float model that goes on from the judged one's output, as a decoder does from its encoder's. Its answer
// is the task's, and most of the judged output may mean nothing to it. Safe from any thread.
class Sequel {
 public:
  virtual ~Sequel() = default;

  virtual std::string description() const = 0;  // of the judged model's task
  virtual size_t output() const = 0;            // of the judged model, which it reads

  // Of its own outputs, after these values of that output.
  virtual SampleStatistics read(int64_t sample, const Tensor& expected, const Tensor& actual) const = 0;

  // For each sample, a direction of its KL divergence, sent back to that output. None if its graph has no
  // gradient.
  virtual std::map<int64_t, Tensor> directions(std::span<const int64_t> samples,
                                               const Progress& progress) const = 0;
};

}  // namespace quantscope

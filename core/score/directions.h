#pragma once

#include <map>

#include "core/runtime/session.h"
#include "core/score/objective.h"

namespace quantscope {

// Seeded values of 1 and −1.
class Signs {
 public:
  explicit Signs(Fingerprint seed) : seed_(seed) {}

  float next() {
    bits_ = count_ % 64 == 0 ? mix(seed_, count_) : bits_ >> 1;
    ++count_;
    return 1 - 2 * static_cast<float>(bits_ & 1);
  }

 private:
  Fingerprint seed_;
  uint64_t bits_ = 0;
  uint64_t count_ = 0;
};

// Which error the gradients stand for.
enum class Aim {
  Steady,      // the loss of the steady metric
  Everything,  // that, and the noise of the other judged outputs
  Outputs,     // the noise of all judged outputs, whatever the task
};

const Metric& metricOf(const Objective& objective, Aim aim, const Samples& samples);

// Near the float model an error is quadratic in the outputs' change δ. For each sample this gives a random
// direction d at the outputs whose covariance is that curvature, so that the error is E[(d·δ)²].
class Directions {
 public:
  using OutputsOf = std::function<std::shared_ptr<const Tensors>(int64_t sample)>;  // the float model's

  // The objective and the samples must outlive it.
  Directions(const Objective& objective, Aim aim, const Subset& subset, OutputsOf outputsOf,
             const Progress& progress = {});

  std::map<size_t, Tensor> of(int64_t sample) const;  // by output

 private:
  // An output that is judged by its noise.
  struct Noisy {
    size_t output;
    const OutputRule* rule;
    double signal = 0;  // in a mean sample
    double rows = 0;    // of probabilities, which are compared by their roots; else 0
  };

  const Task& task_;
  const Metric& metric_;
  const Samples& samples_;
  OutputsOf outputsOf_;
  std::vector<size_t> smooth_;  // the outputs that the metric gives directions for
  std::vector<Noisy> noisy_;
  std::map<int64_t, Tensor> fromSequel_;  // by sample; if there are any, they are all that counts
};

}  // namespace quantscope

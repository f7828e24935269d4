#pragma once

#include <vector>

#include "core/model/class_scores.h"
#include "core/prepare/preparer.h"
#include "core/quantize/encoding.h"

namespace quantscope {

// Runs encodings on a few calibration samples, so that the quantizer can judge its own choices.
class Audition {
 public:
  Audition(const Model& model, const Preparer& preparer, const Samples& samples, std::vector<int64_t> picks,
           const Progress& progress);

  // For each sample, the error of the model's results: the KL divergence of logits for each position, else
  // noise over signal. Outputs that only fill a cache do not count.
  std::vector<double> errorsOf(const Encoding& encoding) const;

 private:
  std::vector<Tensor> resultsOf(const Pipeline& pipeline, int64_t sample) const;

  const Preparer& preparer_;
  const Samples& samples_;
  std::vector<int64_t> picks_;
  Progress progress_;
  std::vector<size_t> judged_;  // outputs
  std::vector<ClassScores> scores_;
  std::vector<std::vector<Tensor>> expected_;
};

}  // namespace quantscope

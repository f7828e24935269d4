#pragma once

#include <memory>
#include <vector>

#include "core/study/measure.h"

namespace quantscope {

// Measures plans on samples that did not shape them. GPTQ and activation ranges fit the
// samples that they see, so the calibration samples are split in two, and each half judges the encoding
// that was made from the other.
class CrossValidation {
 public:
  // Every plan is carried by the same prepared graph.
  CrossValidation(const Workspace& whole, const Plan& plan, const Preparation& preparation, bool calibrates,
                  const Progress& progress);

  // On at most `mostSamples`.
  Quality measure(const Plan& plan, int64_t mostSamples, const Progress& progress) const;

 private:
  struct Fold {
    std::unique_ptr<Workspace> workspace;
    Prober prober;
  };

  const Samples& all_;
  std::shared_ptr<const Objective> objective_;  // null if the model cannot be run
  std::vector<Fold> folds_;
};

}  // namespace quantscope

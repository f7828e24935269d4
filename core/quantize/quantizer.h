#pragma once

#include <memory>

#include "core/calibrate/calibrator.h"
#include "core/plan/plan.h"
#include "core/quantize/algorithms/algorithm.h"
#include "core/quantize/applied_plan.h"
#include "core/quantize/placement/fitting.h"

namespace quantscope {

// Turns plans for one model into numbers and graphs, and keeps what it computed on the way.
// Safe from any thread.
class Quantizer {
 public:
  Quantizer(std::shared_ptr<const Model> model, const std::shared_ptr<const Samples>& samples,
            bool trialRuns);

  // `atLeast` lets plans that are compared share one prepared graph, and so their cached segments.
  Encoding resolve(const Plan& asked, const Progress& progress, const Preparation& atLeast = {}) const;

  // The same, with its graph. The latest few results are kept.
  std::shared_ptr<const AppliedPlan> apply(const Plan& plan, const Progress& progress,
                                           const Preparation& atLeast = {}) const;

  const Preparer& preparer() const { return preparer_; }
  const Calibrator& calibrator() const { return calibrator_; }
  const WeightEncoder& encoder() const { return encoder_; }

 private:
  // With the activations of the `fallbacks` layers relaxed where they may be.
  Encoding encode(const Plan& plan, const Fallbacks& fallbacks, const Progress& progress,
                  const Preparation& atLeast) const;
  Fallbacks fallbacksOf(const Plan& plan, const Progress& progress) const;
  // Holds GPTQ against nearest rounding on the held-out samples. Where it loses, `auto` gives way, and a
  // named `gptq` earns a warning.
  Encoding validateGptq(Encoding encoding, Plan plan, const Fallbacks& fallbacks, const Progress& progress,
                        Preparation atLeast) const;
  // The graph that the plan needs, at the lowest opset that holds what will be written.
  std::shared_ptr<const PreparedModel> prepare(const Plan& plan, const Preparation& needed,
                                               const Fallbacks& fallbacks, const Progress& progress,
                                               const Preparation& atLeast) const;

  std::shared_ptr<const Model> model_;
  Preparer preparer_;
  Calibrator calibrator_;
  std::vector<std::unique_ptr<Algorithm>> algorithms_ = makeAlgorithms();
  WeightEncoder encoder_;
  mutable Cache<AppliedPlan> applied_;
  mutable Cache<Fallbacks> fallbacks_;
};

}  // namespace quantscope

#pragma once

#include <memory>

#include "core/calibrate/gain_meter.h"
#include "core/plan/plan.h"
#include "core/precision/hazards.h"
#include "core/quantize/algorithms/algorithm.h"
#include "core/quantize/applied_plan.h"
#include "core/quantize/placement/fitting.h"

namespace quantscope {

// The defaults give the export. Plans that are compared share more, and so their cached segments.
struct QuantizeOptions {
  Preparation preparation;  // at least
  bool calibrates = false;  // even a plan with float activations gets its biases corrected
  Fit fit = Fit::Sequential;
  std::shared_ptr<const AppliedPlan> earlier;  // that a draft starts from
};

// Turns plans for one model into numbers and graphs, and keeps what it computed on the way.
// Safe from any thread.
class Quantizer {
 public:
  Quantizer(std::shared_ptr<const Model> model, const std::shared_ptr<const Samples>& samples,
            bool trialRuns);

  Encoding resolve(const Plan& asked, const Progress& progress, const QuantizeOptions& options = {}) const;
  // The same, with its graph. The latest few results are kept, and a kept export serves as its own draft.
  std::shared_ptr<const AppliedPlan> apply(const Plan& plan, const Progress& progress,
                                           const QuantizeOptions& options = {}) const;
  Scorer scorerFor(const Encoding& encoding, std::shared_ptr<const Objective> objective,
                   const Progress& progress) const;

  // See input_rounding.h. Cached.
  std::shared_ptr<const std::set<size_t>> layersThatBearRounding(const Judging& judging,
                                                                 const Progress& progress) const;

  const Preparer& preparer() const { return preparer_; }
  const References& references() const { return references_; }
  const Calibrator& calibrator() const { return calibrator_; }
  const GainMeter& gainMeter() const { return gainMeter_; }

 private:
  Encoding encode(const Plan& plan, const Progress& progress, const QuantizeOptions& options) const;

  // Chooses where a float16 plan stays float32, and stores the other float weights as float16.
  void placePrecisions(Encoding& encoding, const Plan& plan, const Progress& progress) const;

  FitContext fitContext(const Plan& plan, const Preparation& needed, int opset,
                        const Progress& progress) const;

  // Holds GPTQ against nearest rounding on the held-out samples. Where it loses, `auto` gives way, and a
  // named `gptq` earns a warning.
  Encoding validateGptq(Encoding encoding, Plan plan, const Progress& progress,
                        QuantizeOptions options) const;
  double validationError(Encoding encoding, const Plan& plan, const Subset& subset,
                         const Progress& progress) const;
  // The graph that the plan needs, at the lowest opset that holds what will be written.
  std::shared_ptr<const PreparedModel> prepare(const Plan& plan, const Preparation& needed,
                                               const Progress& progress, const Preparation& atLeast) const;

  std::shared_ptr<const Model> model_;
  Preparer preparer_;
  References references_;
  Calibrator calibrator_;
  GainMeter gainMeter_;
  WeightEncoder encoder_;
  mutable Cache<AppliedPlan> applied_;
  mutable Cache<Equalization> equalizations_;
  mutable Cache<std::set<size_t>> bearers_;
  mutable Cache<Float16Hazards> hazards_;
  mutable Cache<Precisions> precisions_;
};

}  // namespace quantscope

#pragma once

#include "core/prepare/preparer.h"
#include "core/score/scorer.h"

namespace quantscope {

// The float model as what others are held against. Safe from any thread.
class References {
 public:
  References(const Model& model, const Preparer& preparer) : model_(model), preparer_(preparer) {}

  // Whether the model makes choices, whose scores its variants must put out too.
  bool exposesScores() const;
  std::shared_ptr<const Network> exposed(std::shared_ptr<const Network> network) const;

  Variant variantOf(const Model& file, Optimization optimization) const;  // a changed copy, from any tool

  // Runs the float model on the first of the samples. Cached. Throws InputError.
  std::shared_ptr<const Objective> objective(const Judging& judging, const Samples& samples,
                                             const Progress& progress) const;

  Scorer scorer(std::shared_ptr<const Objective> objective, const Progress& progress,
                Optimization optimization = Optimization::Faithful) const;
  // Against the folded model where that can stand in, since calibration or GPTQ's gradients have left its
  // outputs with the Runner.
  Scorer scorerAfterCalibration(std::shared_ptr<const Objective> objective, const Progress& progress) const;

 private:
  std::shared_ptr<const Variant> reference(Optimization optimization, const Progress& progress) const;

  const Model& model_;
  const Preparer& preparer_;
  mutable Cache<bool> exposes_;
  mutable Cache<Variant> variants_;
  mutable Cache<Objective> objectives_;
  mutable Cache<SampleStatistics> statistics_;
};

}  // namespace quantscope

#pragma once

#include <memory>
#include <string>

#include "core/prepare/prepared_model.h"
#include "core/run/runner.h"

namespace quantscope {

// Makes each prepared form of a model once, and checks on a sample that it computes the same.
// Safe from any thread.
class Preparer {
 public:
  // With `trialRuns` off, a large model is not run for that check.
  Preparer(std::shared_ptr<const Model> model, std::shared_ptr<const Samples> samples, bool trialRuns);

  // What cannot be done, or would change the outputs, is left undone with a warning; so the result's
  // opset may be lower than asked for.
  std::shared_ptr<const PreparedModel> prepare(Preparation wanted, const Progress& progress) const;

  // Why the float model cannot be run on the samples; empty if it can. Throws InputError where the
  // model loads, but the user's own samples do not suit it.
  std::string whyNotRunnable(const Samples& samples, const Progress& progress) const;

  Pipeline pipeline(const PreparedModel& prepared, const std::vector<std::string>& taps = {}) const;
  RunCaches& runCaches() const { return runCaches_; }

 private:
  PreparedModel fold(Network (*passes)(Network), const Progress& progress) const;
  PreparedModel fuse(const PreparedModel& from, const Progress& progress) const;
  PreparedModel convert(const PreparedModel& from, const Preparation& wanted, const Progress& progress) const;
  PreparedModel fix(const PreparedModel& from, const Preparation& wanted, const Progress& progress) const;
  // Throws Error if `changed` computes something else. Adds a warning where that cannot be told.
  void check(PreparedModel& changed, const char* change, const Progress& progress) const;
  // The same at the other shapes that the model's inputs allow.
  void checkOtherShapes(const PreparedModel& changed, const Progress& progress) const;

  std::shared_ptr<const Model> model_;
  std::shared_ptr<const Samples> samples_;
  bool trialRuns_;
  mutable RunCaches runCaches_;
  mutable Cache<PreparedModel> forms_;
  mutable Cache<std::string> obstacles_;
};

}  // namespace quantscope

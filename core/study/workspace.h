#pragma once

#include <memory>

#include "core/data/samples.h"
#include "core/model/model.h"
#include "core/plan/plan.h"
#include "core/stats/statistics.h"

namespace quantscope {

class Quantizer;
struct StudyCaches;

// One model with its samples, and the caches that make a second question about them quick. To callers
// it is immutable and safe from any thread. Other samples make another workspace, so functions that
// take a workspace and a plan ignore the plan's `data`.
class Workspace {
 public:
  // With `trialRuns` off, a large model is not run to check that preparing it changed nothing.
  Workspace(std::shared_ptr<const Model> model, Data data, bool trialRuns = true);
  // With other samples. What was learnt from the calibration samples stays if those are the same.
  Workspace(const Workspace& earlier, Data data);
  ~Workspace();

  const Model& model() const { return *model_; }
  const std::shared_ptr<const Model>& sharedModel() const { return model_; }
  const Data& data() const { return data_; }

  const Quantizer& quantizer() const { return *quantizer_; }
  StudyCaches& caches() const { return *caches_; }

 private:
  std::shared_ptr<const Model> model_;
  Data data_;
  std::shared_ptr<const Quantizer> quantizer_;
  std::unique_ptr<StudyCaches> caches_;
};

}  // namespace quantscope

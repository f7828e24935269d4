#pragma once

#include <functional>
#include <vector>

#include "core/plan/edits.h"
#include "core/quantize/applied_plan.h"
#include "core/run/runner.h"
#include "core/run/subset.h"
#include "core/score/objective.h"
#include "core/study/references.h"
#include "core/study/timing.h"
#include "core/study/workspace.h"

namespace quantscope {

using Readings = std::vector<SampleStatistics>;

struct PreviewCaches {
  Cache<std::vector<Tensor>> references{Priority::Low};  // the float model's outputs for a sample
  Cache<bool> exposures;                                 // whether the model has scores behind choices
  Cache<Objective> objectives;
  Cache<Readings> readings;
  Cache<ErrorMetrics> layerOutputs;
  Cache<double> scores;                     // of the user's own evaluation
  Cache<Session> baselines{Priority::Low};  // the float model at the runtime's defaults
  Cache<Latency> latencies;
  Cache<std::vector<LayerTime>> layerTimes;
};

// Runs the float model on one sample. Cached. Throws InputError.
std::shared_ptr<const Objective> objectiveOf(const Workspace& workspace, const Judging& judging,
                                             const Progress& progress);

// The float model against itself: its own accuracy or perplexity, and the intervals that no plan can beat.
Quality measureFloat(const Workspace& workspace, const Judging& judging, const SampleRange& range,
                     const Progress& progress);

// A plan's graph, ready to be measured against the float model.
class Trial {
 public:
  using OnPartial = std::function<void(const Quality&)>;

  Trial(const Workspace& workspace, const Plan& plan, const Progress& progress,
        const Preparation& atLeast = {});

  const Encoding& encoding() const { return applied_->encoding; }
  const Pipeline& pipeline() const { return pipeline_; }
  Pipeline releasePipeline() && { return std::move(pipeline_); }
  int64_t fileBytes() const;
  References references(const Progress& progress) const;  // that it is measured against

  // With a `base`, as one of many small departures from it, whose boundaries are kept for the next of them.
  Quality measure(const SampleRange& range, const Progress& progress, const Trial* base = nullptr) const;
  std::shared_ptr<const Readings> read(const Objective& objective, const SampleRange& range,
                                       const Progress& progress, const Trial* base = nullptr) const;

  // As the plan that the next edit will start from. `onPartial` gets the figures so far.
  Quality measureLive(const SampleRange& range, const Progress& progress, const OnPartial& onPartial) const;

 private:
  std::shared_ptr<const Readings> run(const Objective& objective, const SampleRange& range, size_t keep,
                                      const Progress& progress, const OnPartial& onPartial) const;

  const Workspace& workspace_;
  Judging judging_;
  bool calibrates_;
  std::shared_ptr<const AppliedPlan> applied_;
  Pipeline pipeline_;
};

// These leave a scheme with only one of its two sources of error.
void dropActivations(Scheme& scheme);
void dropWeights(Scheme& scheme);

}  // namespace quantscope

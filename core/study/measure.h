#pragma once

#include <atomic>

#include "core/quantize/quantizer.h"
#include "core/study/timing.h"
#include "core/study/workspace.h"

namespace quantscope {

class ErrorBudget;

struct StudyCaches {
  Cache<ErrorBudget> budgets;
  Cache<ErrorMetrics> layerOutputs;
  Cache<double> scores;  // of the user's own evaluation
  Cache<Latency> latencies;
  Cache<std::vector<LayerTime>> layerTimes;
  std::atomic<std::shared_ptr<const AppliedPlan>> shown;  // by the live preview
};

// Enough to hold a file against its preview, or to split an error by its causes.
inline constexpr Budget kSpotCheck{.samples = 32, .tokens = 400};

// Those of the samples that may judge an encoding. Weights do far better on the samples that they were fitted
// to, so of those only the held-out ones count.
Subset testSamples(const Workspace& workspace, const Encoding& encoding, const Samples& samples,
                   Budget budget = {});
// The same for a plan; by default of the evaluation samples.
Subset testSamples(const Workspace& workspace, const Plan& plan, Budget budget, const Progress& progress,
                   const Samples* samples = nullptr);
// For the figures that a plan is told by: all evaluation samples, pooled as Objective::pool() says.
Subset allTestSamples(const Workspace& workspace, const Encoding& encoding);

// Why the plan's figures say nothing of other inputs, and so meet no limit; empty if they do.
std::string whyUntested(const Workspace& workspace, const Plan& plan, const Progress& progress);

// Runs the float model on one sample. Cached. Throws InputError.
std::shared_ptr<const Objective> objectiveOf(const Workspace& workspace, const Judging& judging,
                                             const Progress& progress);
Scorer scorerOf(const Workspace& workspace, const Judging& judging,
                const Progress& progress);  // against the stored model
Scorer scorerOf(const Workspace& workspace, const Judging& judging, const Encoding& encoding,
                const Progress& progress);

// Of the graph that would be exported.
Quality measurePlan(const Workspace& workspace, const Plan& plan, const Subset& subset,
                    const Progress& progress);

// Measures many small departures from one plan, whose boundaries are kept for the next of them. Layers are
// fitted independently, and the runtime optimizes freely, so rounding may differ from the export's.
class Prober {
 public:
  // All plans are carried by a graph that is prepared at least so.
  Prober(const Workspace& workspace, const Plan& base, Preparation preparation, bool calibrates,
         std::shared_ptr<const Objective> objective, const Progress& progress);
  // For parts of this plan.
  Prober(const Workspace& workspace, const Plan& base, const Plan& whole, const Progress& progress);

  std::vector<SampleStatistics> read(const Plan& plan, const Subset& subset, const Progress& progress) const;
  Quality measure(const Plan& plan, const Subset& subset, const Progress& progress) const;

 private:
  const Quantizer& quantizer_;
  QuantizeOptions options_;
  std::shared_ptr<const Objective> objective_;
  Variant base_;
};

// These leave a scheme with only one of its two sources of error.
void dropActivations(Scheme& scheme);
void dropWeights(Scheme& scheme);

}  // namespace quantscope

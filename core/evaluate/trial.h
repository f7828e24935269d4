#pragma once

#include <functional>
#include <vector>

#include "core/evaluate/output_quality.h"
#include "core/evaluate/workspace.h"
#include "core/execute/pipeline.h"
#include "core/plan/edits.h"
#include "core/quantize/encoding.h"

namespace quantscope {

struct PreviewCaches {
  Cache<std::vector<Tensor>> references{Remaking::Cheap};  // the float model's outputs for a sample
  Cache<Quality> qualities;
  Cache<ErrorMetrics> layerOutputs;
};

// Which samples of a set to measure on: `count` of them, `stride` apart.
struct SampleRange {
  const Samples* samples;
  int64_t count;
  int64_t first = 0;
  int64_t stride = 1;

  static SampleRange all(const Samples& samples) { return {&samples, samples.count()}; }
  static SampleRange spread(const Samples& samples, int64_t most) {
    const int64_t count = std::min(most, samples.count());
    return {&samples, count, 0, samples.count() / count};
  }
  // Every `parts`th sample, from the one at `part`.
  SampleRange share(int64_t part, int64_t parts) const {
    return {samples, (count - part + parts - 1) / parts, at(part), stride * parts};
  }
  int64_t at(int64_t i) const { return first + i * stride; }
};

// A plan's graph, ready to be measured against the float model.
class Trial {
 public:
  Trial(const Workspace& workspace, const Plan& plan, const Progress& progress, Preparation atLeast = {});

  const Encoding& encoding() const { return applied_->encoding; }
  int64_t fileBytes() const;

  // On its own: nothing is kept for later runs.
  Quality measure(const SampleRange& range, const Progress& progress) const;

  // As one of many small departures from `base`, whose boundaries are kept for the next of them.
  Quality measureBeside(const Trial& base, const SampleRange& range, const Progress& progress) const;

  // As the plan that the next edit will start from. `onPartial` gets the figures so far.
  Quality measureLive(const SampleRange& range, const Progress& progress,
                      const std::function<void(const Quality&)>& onPartial) const;

 private:
  Quality run(const SampleRange& range, size_t keep, const Progress& progress,
              const std::function<void(const Quality&)>& onPartial) const;

  const Workspace& workspace_;
  std::shared_ptr<const AppliedPlan> applied_;
  Pipeline pipeline_;
};

// These leave a scheme with only one of its two sources of error.
void dropActivations(Scheme& scheme);
void dropWeights(Scheme& scheme);

}  // namespace quantscope

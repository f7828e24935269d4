#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/score/quality.h"
#include "core/study/estimate.h"
#include "core/study/workspace.h"

namespace quantscope {

// The graph that would be exported, run on its testSamples().
struct Preview {
  Quality quality;
  int64_t totalSamples = 0;  // quality.sampleCount is lower while results still arrive
  // Why nothing was measured: the float model cannot be run here, or not on synthetic inputs.
  std::string notRun;
  bool isDraft = false;  // GPTQ has yet to catch up with the latest edits

  bool isFinal() const { return quality.sampleCount == totalSamples && !isDraft; }
};

Preview previewPlan(const Workspace& workspace, const Plan& plan, const Progress& progress = {});

// For a user who has just edited the plan, and will again. Only what follows the first changed segment is
// run. `onPreview` gets the figures so far from the first sample on, on the calling thread, and `onEstimate`
// is called on another. Under GPTQ both first get a draft's; the fit catches up once the user has paused for
// as long as that took.
void previewLive(const Workspace& workspace, const Plan& plan, const Progress& progress,
                 const std::function<void(Estimate)>& onEstimate,
                 const std::function<void(Preview)>& onPreview);

// What the live preview shows first. It never waits for GPTQ.
std::shared_ptr<const AppliedPlan> draftOf(const Workspace& workspace, const Plan& plan,
                                           const Progress& progress);

// Why the float model cannot be run on the evaluation samples; empty if it can. Cached. Throws
// InputError where the model loads but the user's own samples do not suit it.
std::string whyNotRunnable(const Workspace& workspace, const Progress& progress = {});

// The model's output SQNR with only the plan's weights quantized, and with only its activations.
struct ErrorShares {
  double weightsSqnrDb = 0;
  double activationsSqnrDb = 0;
  int64_t sampleCount = 0;
};
// None if the plan quantizes no activation, or the model cannot be run.
std::optional<ErrorShares> measureErrorShares(const Workspace& workspace, const Plan& plan,
                                              const Progress& progress = {});

}  // namespace quantscope

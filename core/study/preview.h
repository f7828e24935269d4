#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/score/quality.h"
#include "core/study/workspace.h"

namespace quantscope {

// The graph that would be exported, run on its testSamples().
struct Preview {
  Quality quality;
  int64_t totalSamples = 0;  // quality.sampleCount is lower while results still arrive
  // Why nothing was measured: the float model cannot be run here, or not on synthetic inputs.
  std::string notRun;
};

// Reruns only what follows the first changed segment; a plan seen before is answered from the cache.
// `onPartial` gets the figures so far, from the first sample on, on the calling thread.
Preview previewPlan(const Workspace& workspace, const Plan& plan, const Progress& progress = {},
                    const std::function<void(const Preview&)>& onPartial = {});

// Of many samples, these are enough to hold a file against its preview, or to split an error by its causes.
inline constexpr int64_t kSubsetSamples = 32;

// The same on an even subset.
Preview previewSubset(const Workspace& workspace, const Plan& plan, int64_t mostSamples,
                      const Progress& progress);

// The first edit to 4 bits may raise the opset, which changes every segment. This does that work ahead of
// time, for a model that is small enough to be held twice.
void anticipateEdits(const Workspace& workspace, const Plan& plan, const Progress& progress = {});

// Why the float model cannot be run on the evaluation samples; empty if it can. Cached. Throws
// InputError where the model loads but the user's own samples do not suit it.
std::string whyNotRunnable(const Workspace& workspace, const Progress& progress = {});

// The model's output SQNR with only the plan's weights quantized, and with only its activations.
struct ErrorShares {
  double weightsSqnrDb = 0;
  double activationsSqnrDb = 0;
  int64_t sampleCount = 0;  // at most kSubsetSamples
};
// None if the plan quantizes no activation, or the model cannot be run.
std::optional<ErrorShares> measureErrorShares(const Workspace& workspace, const Plan& plan,
                                              const Progress& progress = {});

}  // namespace quantscope

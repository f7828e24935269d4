#include "core/study/preview.h"

#include <algorithm>
#include <condition_variable>
#include <future>

#include "core/plan/edits.h"
#include "core/quantize/placement/fitting.h"
#include "core/quantize/quantizer.h"
#include "core/study/measure.h"

namespace quantscope {

namespace {

// The first edit to 4 bits may raise the opset, which would change every segment. So a live preview runs in
// that opset from the start, unless GPTQ would have to fit it too.
std::shared_ptr<const AppliedPlan> readyForEdits(const Workspace& workspace, const Plan& plan,
                                                 std::shared_ptr<const AppliedPlan> applied,
                                                 const Progress& progress) {
  Plan edited = plan;
  edited.defaults.format = Format::Int4;
  const int opset = preparationFor(edited, workspace.model()).opset;
  const Encoding& encoding = applied->encoding;
  if (encoding.fitsWeights() || encoding.prepared->network->opset() >= opset) return applied;
  return workspace.quantizer().apply(plan, progress, {{.opset = opset}});
}

void waitFor(std::chrono::steady_clock::duration time, const Progress& progress) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, progress.stopToken(), time, [] { return false; });
}

}  // namespace

std::string whyNotRunnable(const Workspace& workspace, const Progress& progress) {
  return workspace.quantizer().preparer().whyNotRunnable(*workspace.data().evaluation, progress);
}

Preview previewPlan(const Workspace& workspace, const Plan& plan, const Progress& progress) {
  if (std::string obstacle = whyNotRunnable(workspace, progress); !obstacle.empty())
    return {.notRun = std::move(obstacle)};
  const Subset subset = allTestSamples(workspace, workspace.quantizer().apply(plan, progress)->encoding);
  const Quality quality = measurePlan(workspace, plan, subset, progress);
  return {quality, quality.sampleCount};
}

std::shared_ptr<const AppliedPlan> draftOf(const Workspace& workspace, const Plan& plan,
                                           const Progress& progress) {
  if (!asksForGptq(plan)) return workspace.quantizer().apply(plan, progress);
  return workspace.quantizer().apply(plan, progress,
                                     {.fit = Fit::Draft, .earlier = workspace.caches().shown});
}

void previewLive(const Workspace& workspace, const Plan& plan, const Progress& progress,
                 const std::function<void(Estimate)>& onEstimate,
                 const std::function<void(Preview)>& onPreview) {
  const auto show = [&](const std::shared_ptr<const AppliedPlan>& applied) {
    // The size takes the whole rewritten graph, for which the first sample need not wait.
    std::future<void> estimating =
        std::async(std::launch::async, [&] { onEstimate(estimateOf(*applied, plan)); });
    const Encoding& encoding = applied->encoding;
    Preview whole{.notRun = whyNotRunnable(workspace, progress), .isDraft = encoding.isDraft};
    workspace.caches().shown = applied;
    if (whole.notRun.empty()) {
      const Subset subset =
          encoding.isDraft ? testSamples(workspace, encoding, *workspace.data().evaluation, {.samples = 32})
                           : allTestSamples(workspace, encoding);
      const Variant variant =
          variantOf(readyForEdits(workspace, plan, applied, progress), workspace.quantizer().references());
      const auto onPartial = [&](const Quality& quality) {
        onPreview({quality, subset.count(), {}, encoding.isDraft});
      };
      whole.quality = scorerOf(workspace, plan.judging, encoding, progress)
                          .measure(variant, subset, progress,
                                   {.stage = "Measuring samples", .keep = SIZE_MAX, .live = true}, onPartial);
      whole.totalSamples = whole.quality.sampleCount;
    }
    estimating.get();
    onPreview(std::move(whole));
  };
  const auto start = std::chrono::steady_clock::now();
  const bool followsAnEdit = workspace.caches().shown.load() != nullptr;
  const auto first = draftOf(workspace, plan, progress);
  show(first);
  if (!first->encoding.isDraft) return;
  progress.report("Waiting for a pause, to let GPTQ catch up");
  if (followsAnEdit) waitFor(std::chrono::steady_clock::now() - start, progress);
  show(workspace.quantizer().apply(plan, progress));
}

std::optional<ErrorShares> measureErrorShares(const Workspace& workspace, const Plan& plan,
                                              const Progress& progress) {
  const auto hasActivations = [&](const Layer& layer) {
    return plan.schemeOf(layer).activations != Activations::Float;
  };
  if (std::ranges::none_of(workspace.model().layers, hasActivations) ||
      !whyNotRunnable(workspace, progress).empty()) {
    return std::nullopt;
  }
  const Subset subset = testSamples(workspace, plan, kSpotCheck, progress);
  Plan weightsOnly = withEachScheme(plan, dropActivations);
  weightsOnly.nodes.clear();
  const Prober prober(workspace, floatPlan(plan), plan, progress);
  return ErrorShares{prober.measure(weightsOnly, subset, progress).sqnrDb(),
                     prober.measure(withEachScheme(plan, dropWeights), subset, progress).sqnrDb(),
                     subset.count()};
}

}  // namespace quantscope

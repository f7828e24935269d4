#include "core/study/preview.h"

#include <algorithm>

#include "core/quantize/placement/fitting.h"
#include "core/quantize/quantizer.h"
#include "core/study/test_samples.h"
#include "core/study/trial.h"

namespace quantscope {

std::string whyNotRunnable(const Workspace& workspace, const Progress& progress) {
  return workspace.quantizer().preparer().whyNotRunnable(*workspace.data().evaluation, progress);
}

Preview previewPlan(const Workspace& workspace, const Plan& plan, const Progress& progress,
                    const std::function<void(const Preview&)>& onPartial) {
  if (std::string obstacle = whyNotRunnable(workspace, progress); !obstacle.empty())
    return {.notRun = std::move(obstacle)};
  const SampleRange samples = allTestSamples(workspace, plan, progress);
  const auto report = [&](const Quality& quality) { onPartial({quality, samples.count}); };
  const Trial trial(workspace, plan, progress);
  // Only a caller who watches will edit next, so only then are boundaries worth their memory.
  const Quality quality =
      onPartial ? trial.measureLive(samples, progress, report) : trial.measure(samples, progress);
  return {quality, quality.sampleCount};
}

Preview previewSubset(const Workspace& workspace, const Plan& plan, int64_t mostSamples,
                      const Progress& progress) {
  if (std::string obstacle = whyNotRunnable(workspace, progress); !obstacle.empty())
    return {.notRun = std::move(obstacle)};
  const SampleRange samples = testSamples(workspace, plan, mostSamples, progress);
  return {Trial(workspace, plan, progress).measure(samples, progress), samples.count};
}

void anticipateEdits(const Workspace& workspace, const Plan& plan, const Progress& progress) {
  constexpr int64_t kMostBytes = 256'000'000;
  const Model& model = workspace.model();
  Plan edited = plan;
  edited.defaults.format = Format::Int4;
  const int opset = preparationFor(edited, model).opset;
  if (model.fileBytes > kMostBytes ||
      std::max(model.network->opset(), preparationFor(plan, model).opset) >= opset ||
      !whyNotRunnable(workspace, progress).empty())
    return;
  try {
    Trial(workspace, plan, progress, {.opset = opset})
        .measureLive({workspace.data().evaluation.get(), 1}, progress, {});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the edit itself will report it
  }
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
  Preparation preparation = preparationFor(plan, workspace.model());
  preparation.quick = true;
  const SampleRange samples = testSamples(workspace, plan, kSubsetSamples, progress);
  const auto sqnrOf = [&](const Plan& part) {
    return Trial(workspace, part, progress, preparation).measure(samples, progress).sqnrDb();
  };
  Plan weightsOnly = withEachScheme(plan, dropActivations);
  weightsOnly.nodes.clear();
  return ErrorShares{sqnrOf(weightsOnly), sqnrOf(withEachScheme(plan, dropWeights)), samples.count};
}

}  // namespace quantscope

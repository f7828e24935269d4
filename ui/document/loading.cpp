#include "ui/document/loading.h"

#include <algorithm>

#include "core/evaluate/preview.h"
#include "core/plan/overlay.h"
#include "core/plan/plan_file.h"

namespace quantscope {
namespace {

// Enough to catch a bad file before it replaces good samples, without reading a whole data set.
constexpr int64_t kSamplesChecked = 1024;

SharedWorkspace workspaceFor(const std::shared_ptr<const Model>& model, const DataSettings& settings,
                             const Progress& progress) {
  return std::make_shared<const Workspace>(model, openData(settings, model->inputs, progress));
}

void attachSamples(Loaded& loaded, const std::shared_ptr<const Model>& model, const Progress& progress) {
  try {
    loaded.workspace = workspaceFor(model, loaded.plan.data, progress);
  } catch (const InputError& error) {
    loaded.samplesProblem = std::string(error.what()) + " Synthetic inputs stand in.";
    loaded.plan.data = {};
    loaded.workspace = workspaceFor(model, {}, progress);
  }
}

void readThrough(const Samples& samples, const Progress& progress) {
  if (samples.synthetic) return;
  const int64_t count = std::min(samples.count(), kSamplesChecked);
  Stage stage(progress, "Checking samples", count);
  for (int64_t index = 0; index < count; ++index) {
    samples.read(index);
    stage.advance();
  }
}

Plan loadFittingPlan(const std::filesystem::path& path, const Model& model) {
  Plan plan = loadPlan(path);
  checkPlanFits(plan, model);
  return plan;
}

}  // namespace

Loaded loadModel(const OpenRequest& request, const Progress& progress) {
  const auto model = readModel(request.model, progress);
  Loaded loaded{nullptr, planForTarget(Plan().target)};
  try {
    if (!request.plan.empty()) loaded.plan = loadFittingPlan(request.plan, *model);
  } catch (const InputError& error) {
    loaded.planProblem = std::string(error.what()) + " The model is open with the default plan.";
  }
  loaded.plan.data = overlaid(loaded.plan.data, request.data);
  attachSamples(loaded, model, progress);
  return loaded;
}

Loaded reloadModel(const std::filesystem::path& path, const DataSettings& settings,
                   const Progress& progress) {
  Loaded loaded;
  loaded.plan.data = settings;
  attachSamples(loaded, readModel(path, progress), progress);
  return loaded;
}

SharedWorkspace loadSamples(const std::shared_ptr<const Model>& model, const DataSettings& settings,
                            const Progress& progress) {
  SharedWorkspace workspace = workspaceFor(model, settings, progress);
  const Data& data = workspace->data();
  readThrough(*data.calibration, progress);
  if (data.evaluation != data.calibration) readThrough(*data.evaluation, progress);
  whyNotRunnable(*workspace, progress);  // throws if the samples are to blame
  return workspace;
}

Loaded loadPlanFile(const std::filesystem::path& path, const DataSettings& given,
                    const SharedWorkspace& current, const DataSettings& currentSettings,
                    const Progress& progress) {
  Loaded loaded{current, loadFittingPlan(path, current->model())};
  loaded.plan.data = overlaid(loaded.plan.data == DataSettings() ? currentSettings : loaded.plan.data, given);
  try {
    if (loaded.plan.data != currentSettings)
      loaded.workspace = loadSamples(current->sharedModel(), loaded.plan.data, progress);
  } catch (const InputError& error) {
    loaded.samplesProblem = std::string(error.what()) + " The earlier samples stay in use.";
  }
  if (loaded.workspace == current) loaded.plan.data = currentSettings;
  return loaded;
}

}  // namespace quantscope

#include "ui/document/loading.h"

#include <algorithm>

#include "core/plan/edits.h"
#include "core/plan/overlay.h"
#include "core/project/model_data.h"
#include "core/score/goal_check.h"
#include "core/study/preview.h"

namespace quantscope {
namespace {

// Enough to catch a bad file before it replaces good samples, without reading a whole data set.
constexpr int64_t kSamplesChecked = 1024;

SharedWorkspace workspaceFor(const std::shared_ptr<const Model>& model, const DataSettings& settings,
                             const Progress& progress) {
  return std::make_shared<const Workspace>(model, openModelData(settings, model, progress));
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

Plan fittingPlan(const FolderPlan& plans, const Model& model) {
  limitsOf(plans.common.goal);  // these throw for a mistake
  for (const auto& [name, own] : plans.models) limitsOf(own.goal);
  Plan plan = plans.planFor(model.path);
  checkPlanFits(plan, model);
  return plan;
}

}  // namespace

Loaded loadModel(const OpenRequest& request, const Progress& progress) {
  Loaded loaded{nullptr, planForTarget(Plan().target)};
  std::error_code ignored;
  if (is_directory(request.model, ignored)) loaded.folder = listModelFolder(request.model);
  const auto model =
      readModel(loaded.folder ? request.model / loaded.folder->models.front() : request.model, progress);
  loaded.plans = {loaded.plan};
  try {
    if (!request.plan.empty()) {
      FolderPlan plans = loadFolderPlan(request.plan);
      loaded.plan = fittingPlan(plans, *model);

      loaded.plans = std::move(plans);
    }
  } catch (const InputError& error) {
    loaded.planProblem = std::string(error.what()) + " The model is open with the default plan.";
  }
  loaded.plan = withData(loaded.plan, overlaid(loaded.plan.data, request.data));
  loaded.plans.setData(loaded.plan.data);
  attachSamples(loaded, model, progress);
  return loaded;
}

Loaded loadMember(const ModelFolder& folder, const std::filesystem::path& name, const FolderPlan& plans,
                  const Progress& progress) {
  const auto model = readModel(folder.root / name, progress);
  const Plan asked = plans.planFor(model->path);
  Loaded loaded{.plan = withoutMissingEntries(asked, *model), .folder = folder, .plans = plans};
  if (loaded.plan != asked)
    loaded.planProblem = "The plan names layers that " + name.string() + " lacks. They are left out.";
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

SharedWorkspace loadSamples(const Workspace& current, const DataSettings& settings,
                            const Progress& progress) {
  SharedWorkspace workspace =
      std::make_shared<const Workspace>(current, openModelData(settings, current.sharedModel(), progress));
  const Data& data = workspace->data();
  if (&workspace->quantizer() != &current.quantizer()) readThrough(*data.calibration, progress);
  if (data.evaluation != data.calibration) readThrough(*data.evaluation, progress);
  whyNotRunnable(*workspace, progress);  // throws if the samples are to blame
  return workspace;
}

Loaded loadPlanFile(const std::filesystem::path& path, const DataSettings& given,
                    const SharedWorkspace& current, const DataSettings& currentSettings,
                    const Progress& progress) {
  Loaded loaded{.workspace = current, .plans = loadFolderPlan(path)};
  loaded.plan = fittingPlan(loaded.plans, current->model());
  loaded.plan.data = overlaid(loaded.plan.data == DataSettings() ? currentSettings : loaded.plan.data, given);
  try {
    if (loaded.plan.data != currentSettings)
      loaded.workspace = loadSamples(*current, loaded.plan.data, progress);
  } catch (const InputError& error) {
    loaded.samplesProblem = std::string(error.what()) + " The earlier samples stay in use.";
  }
  if (loaded.workspace == current) loaded.plan.data = currentSettings;
  loaded.plans.common.data = loaded.plan.data;
  return loaded;
}

}  // namespace quantscope

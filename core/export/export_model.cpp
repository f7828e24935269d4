#include "core/export/export_model.h"

#include <fmt/format.h>
#include <onnx/checker.h>

#include "core/advise/blame.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/export/compare_models.h"
#include "core/export/destination.h"
#include "core/model/network_writer.h"
#include "core/prepare/fix_shapes.h"
#include "core/quantize/quantizer.h"
#include "core/runtime/deployed.h"
#include "core/study/layer_output.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

std::string checkerComplaint(const fs::path& file) {
  try {
    onnx::checker::check_model(file.string(), /*full_check=*/true);
    return {};
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    const std::string_view message = trimmed(error.what());
    return std::string(message.substr(0, message.find('\n')));
  }
}

// The checker holds the model's own file in memory, though not its data files.
bool checkerFits(const Model& model) {
  return MemoryBudget::shared().holds(static_cast<int64_t>(fs::file_size(model.path)));
}

void runChecker(const Model& source, const Model& written, Verdict& verdict) {
  if (!checkerFits(written)) {
    verdict.warnings.push_back(
        {Diagnostic::Kind::Verification,
         "onnx's checker was not run, since the file is too large for the memory budget."});
    return;
  }
  const std::string complaint = checkerComplaint(written.path);
  if (complaint.empty()) return;
  if (checkerFits(source) && !checkerComplaint(source.path).empty()) {
    verdict.warnings.push_back(
        {Diagnostic::Kind::Verification,
         "onnx's checker objects to the file, as it does to the source: " + complaint});
  } else {
    verdict.fail("onnx's checker rejects the file: " + complaint);
  }
}

void holdAgainstPreview(const Preview& preview, const Model& source, Verdict& verdict) {
  if (!preview.notRun.empty() || !verdict.unoptimized) return;
  const double previewed = preview.quality.leastSqnrDb();
  const double measured = verdict.unoptimized->leastSqnrDb();
  if (decibelsLost(previewed, measured, source) <= kToleratedLossDb) return;
  verdict.fail(fmt::format("The file's output SQNR is {}, where the preview gave {}.",
                           formatDecibels(measured), formatDecibels(previewed)));
}

void verify(const Workspace& workspace, const Plan& plan, const Model& written, Verification verification,
            Exported& exported, const Progress& progress) {
  const Model& source = workspace.model();
  // The run at the defaults is the one on all samples, if there is room for it.
  const bool onAll = verification == Verification::Thorough || !whyNotWhole(source).empty();
  const int64_t mostSamples = onAll ? INT64_MAX : kSubsetSamples;
  exported.preview = previewSubset(workspace, plan, mostSamples, progress);
  Verdict verdict = compareExport(workspace, written, plan, mostSamples, progress);
  runChecker(source, written, verdict);
  holdAgainstPreview(*exported.preview, source, verdict);
  if (verdict.quality() && verdict.quality()->ruined()) {
    const auto outputs = measureLayerOutputs(workspace, plan, progress);
    const Advice lost = *lostTask(source, *verdict.quality(), {exported.estimate, outputs});
    verdict.warnings.front().message = lost.message + " " + lost.remedy;
  }
  progress.throwIfStopped();
  exported.verdict = std::move(verdict);
}

void judgeFile(const Workspace& workspace, const Plan& plan, const fs::path& path, Verification verification,
               Exported& exported, const Progress& progress) {
  std::shared_ptr<const Model> written;
  try {
    // This also proves that every node's inputs are connected, whatever its operator.
    written = readModel(path);
  } catch (const InputError& error) {
    exported.verdict = {.floatBytes = workspace.model().fileBytes,
                        .bytes = static_cast<int64_t>(fs::file_size(path))};
    exported.verdict.fail(fmt::format("The file cannot be reopened. {}", error.what()));
    return;
  }
  exported.verdict = compareSizes(workspace.model(), *written);
  exported.verdict.notRun = fmt::format("Verification was {}; only the graph's connections were checked.",
                                        verification == Verification::None ? "turned off" : "cancelled");
  try {
    progress.report("Checking the file");
    if (verification != Verification::None)
      verify(workspace, plan, *written, verification, exported, progress);
  } catch (const Cancelled&) {
    if (verification != Verification::Optional) throw;
  }
}

std::vector<fs::path> dataFilesOf(const fs::path& model) {
  try {
    return readModel(model)->dataFiles;
  } catch (const InputError&) {
    return {};  // what is no model has none
  }
}

}  // namespace

void requireExportable(const Workspace& workspace, const Plan& plan) {
  if (!backendOf(findTarget(plan.target)).takesWholeGraphs()) return;
  const std::string request =
      askForShapes(workspace.model(), plan.data.inputShapes, *workspace.data().calibration);
  if (!request.empty()) throw InputError(request);
}

StagedExport::StagedExport(const Workspace& workspace, const Plan& plan, const fs::path& path,
                           Verification verification, const Progress& progress, DataFileName dataFileName)
    : path_(path) {
  checkDestination(path, workspace.model(), workspace.data());
  requireExportable(workspace, plan);
  exported_.estimate = estimatePlan(workspace, plan, progress);
  staged_.emplace(workspace.quantizer().apply(plan, progress)->network(), path, progress, kSingleFileLimit,
                  dataFileName);
  judgeFile(workspace, plan, staged_->path(), verification, exported_, progress);
  std::vector<fs::path>& files = exported_.verdict.files = staged_->dataFiles();
  files.insert(files.begin(), staged_->path());
}

Exported StagedExport::commit(bool isAccepted) {
  Exported exported = std::move(exported_);
  exported.verdict.files.clear();
  if ((!isAccepted || !exported.verdict.passed()) && fs::exists(path_)) {
    if (!exported.verdict.passed())
      exported.verdict.fail(fmt::format("The earlier {} was kept in its place.", path_.filename().string()));
    return exported;
  }
  for (const fs::path& file : dataFilesOf(path_)) {
    exported.verdict.warnings.push_back(
        {Diagnostic::Kind::Size,
         fmt::format(
             "{} belongs to the export that was replaced. Remove it unless a copy of that still needs it.",
             file.string())});
  }
  exported.files = exported.verdict.files = staged_->commit();
  return exported;
}

Exported exportModel(const Workspace& workspace, const Plan& plan, const fs::path& path,
                     Verification verification, const Progress& progress) {
  return StagedExport(workspace, plan, path, verification, progress).commit();
}

}  // namespace quantscope

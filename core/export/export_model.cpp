#include "core/export/export_model.h"

#include <fmt/format.h>
#include <onnx/checker.h>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/export/rollback.h"
#include "core/model/network_writer.h"
#include "core/quantize/quantizer.h"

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
  return memoryShortfall(static_cast<int64_t>(fs::file_size(model.path))).empty();
}

void runChecker(const Model& source, const Model& written, Verdict& verdict) {
  if (!checkerFits(written)) return;
  const std::string complaint = checkerComplaint(written.path);
  if (complaint.empty()) return;
  if (checkerFits(source) && !checkerComplaint(source.path).empty()) {
    verdict.warnings.push_back("onnx's checker objects to the file, as it does to the source: " + complaint);
  } else {
    verdict.failures.push_back("onnx's checker rejects the file: " + complaint);
  }
}

void holdAgainstPreview(const Preview& preview, const Model& source, Verdict& verdict) {
  if (!preview.notRun.empty() || !verdict.unoptimized) return;
  const double previewed = preview.quality.sqnrDb();
  const double measured = verdict.unoptimized->sqnrDb();
  if (decibelsLost(previewed, measured, source) <= kToleratedLossDb) return;
  verdict.failures.push_back(fmt::format("The file's output SQNR is {}, where the preview gave {}.",
                                         formatDecibels(measured), formatDecibels(previewed)));
}

Verdict judgeFile(const Workspace& workspace, const fs::path& path, const std::optional<Preview>& preview,
                  const Progress& progress) {
  const Model& source = workspace.model();
  progress.report("Checking the file");
  std::shared_ptr<const Model> written;
  try {
    // This also proves that every node's inputs are connected, whatever its operator.
    written = readModel(path, progress.silent());
  } catch (const InputError& error) {
    return {.floatBytes = source.fileBytes,
            .bytes = static_cast<int64_t>(fs::file_size(path)),
            .failures = {fmt::format("The file cannot be reopened. {}", error.what())}};
  }
  if (!preview) {
    Verdict verdict = compareSizes(source, *written);
    verdict.notRun = "Verification was turned off; only the graph's connections were checked.";
    return verdict;
  }
  Verdict verdict = compareModels(source, *written, *workspace.data().evaluation, progress);
  runChecker(source, *written, verdict);
  holdAgainstPreview(*preview, source, verdict);
  return verdict;
}

}  // namespace

Exported exportModel(const Workspace& workspace, const Plan& plan, const fs::path& path, bool verify,
                     const Progress& progress) {
  const Model& source = workspace.model();
  if (source.isStoredAt(path)) {
    throw InputError(fmt::format(
        "{} holds the source model, which is never overwritten. Choose another name for the export.",
        path.string()));
  }
  Exported exported{.estimate = estimatePlan(workspace, plan, progress)};
  if (verify) exported.preview = previewPlan(workspace, plan, progress);

  std::vector<fs::path> spare = source.dataFiles;
  spare.push_back(source.path);
  ExportRollback rollback(path);
  exported.files = writeNetwork(workspace.quantizer().apply(plan, progress)->network, path, progress, spare);
  rollback.wrote(exported.files);

  exported.verdict = judgeFile(workspace, path, exported.preview, progress);
  progress.throwIfStopped();
  exported.withdrawn = !exported.verdict.passed() && rollback.holdsEarlierExport();
  if (exported.withdrawn) {
    exported.verdict.failures.push_back(
        fmt::format("The earlier {} was kept in its place.", path.filename().string()));
  } else {
    rollback.keep();
  }
  return exported;
}

}  // namespace quantscope

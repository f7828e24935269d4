#include "app/batch.h"
#include "app/commands.h"
#include "app/destinations.h"
#include "app/folder.h"

namespace quantscope::cli {
namespace {

namespace fs = std::filesystem;

Outcome quantize(Job& job, const Arguments& arguments, const Progress& progress) {
  return carryOut(job, arguments, {}, progress);
}

std::vector<Outcome> quantizeOneOfSeveral(Arguments arguments, const fs::path& model,
                                          const fs::path& exportPath, const Progress& progress) {
  if (isFolder(model)) {
    arguments.exportTo = exportPath;
    return runOnFolder(model, arguments, quantize, progress);
  }
  Job job = openJob(arguments, model, exportPath, progress);
  return {quantize(job, arguments, progress)};
}

Status quantizeSeveral(const Arguments& arguments, const Progress& progress) {
  if (!arguments.plan.saveTo.empty() || !arguments.reports.empty()) {
    throw InputError("--save-plan and --report describe one model. Give only one, or leave them out.");
  }
  const std::vector<fs::path> paths = exportPaths(arguments);
  std::vector<BatchEntry> entries;
  entries.reserve(paths.size());
  for (size_t i = 0; i < paths.size(); ++i) {
    const fs::path& model = arguments.models[i];
    try {
      for (const Outcome& outcome : quantizeOneOfSeveral(arguments, model, paths[i], progress))
        entries.push_back(showAmongOthers(outcome, arguments));
    } catch (const Cancelled&) {
      throw;
    } catch (const std::exception& error) {
      entries.push_back({.model = model,
                         .status = explainFailure(error, model.string() + " was skipped. "),
                         .error = error.what()});
    }
  }
  return showBatch(entries, arguments);
}

}  // namespace

Status runQuantize(const Arguments& arguments, const Progress& progress) {
  if (arguments.models.size() > 1) return quantizeSeveral(arguments, progress);
  return runOnModelOrFolder(arguments, quantize, progress);
}

}  // namespace quantscope::cli

#include "app/commands.h"
#include "app/destinations.h"
#include "app/job.h"

namespace quantscope::cli {
namespace {

namespace fs = std::filesystem;

Status quantizeSeveral(const Arguments& arguments, const Progress& progress) {
  if (!arguments.plan.saveTo.empty() || !arguments.reports.empty()) {
    throw InputError("--save-plan and --report describe one model. Give only one, or leave them out.");
  }
  if (arguments.layout != LayoutKind::Same)
    throw InputError("--layout describes one folder. Give only one model or folder.");
  const std::vector<fs::path> paths = exportPaths(arguments);
  std::vector<BatchEntry> entries;
  entries.reserve(paths.size());
  for (size_t i = 0; i < paths.size(); ++i) {
    const fs::path& model = arguments.models[i];
    try {
      for (const Outcome& outcome : Job(arguments, model, paths[i], progress).run(progress))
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
  return arguments.models.size() > 1 ? quantizeSeveral(arguments, progress) : runJob(arguments, progress);
}

Status runTune(const Arguments& arguments, const Progress& progress) {
  return runJob(arguments, progress);
}

Status runReport(const Arguments& arguments, const Progress& progress) {
  return runJob(arguments, progress, Detail::Summary);
}

}  // namespace quantscope::cli

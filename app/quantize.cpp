#include <fmt/format.h>

#include "app/commands.h"
#include "app/destinations.h"
#include "app/json_output.h"
#include "app/terminal.h"
#include "core/base/text.h"

namespace quantscope::cli {
namespace {

namespace fs = std::filesystem;

Outcome quantize(const Arguments& arguments, const fs::path& model, const fs::path& exportPath,
                 const Progress& progress) {
  return carryOut(openJob(arguments, model, exportPath, progress), arguments, {}, progress);
}

BatchEntry quantizeOneOfSeveral(const Arguments& arguments, const fs::path& model, const fs::path& exportPath,
                                const Progress& progress) {
  BatchEntry entry{model};
  try {
    const Outcome outcome = quantize(arguments, model, exportPath, progress);
    if (arguments.json) {
      entry.json = outcomeJson(outcome);
    } else {
      print(fmt::format("== {}\n", printable(model.string())));
      showText(outcome);
      print("\n");
    }
    tellEach("failed", outcome.failures, model.string() + ": ");
    entry.status = outcome.status();
  } catch (const Cancelled&) {
    throw;
  } catch (const std::exception& error) {
    entry.error = error.what();
    entry.status = explainFailure(error, model.string() + " was skipped. ");
  }
  return entry;
}

Status quantizeSeveral(const Arguments& arguments, const Progress& progress) {
  if (!arguments.plan.saveTo.empty() || !arguments.reports.empty()) {
    throw InputError("--save-plan and --report describe one model. Give only one, or leave them out.");
  }
  const std::vector<fs::path> paths = exportPaths(arguments);
  std::vector<BatchEntry> entries;
  std::vector<std::string> failed;
  Status worst = Status::Done;
  for (size_t i = 0; i < paths.size(); ++i) {
    entries.push_back(quantizeOneOfSeveral(arguments, arguments.models[i], paths[i], progress));
    worst = std::max(worst, entries.back().status);
    if (entries.back().status != Status::Done) failed.push_back(arguments.models[i].string());
  }
  print(arguments.json
            ? batchJson(entries)
            : fmt::format("{} of {} models are done.\n", paths.size() - failed.size(), paths.size()));
  if (!failed.empty()) tell("failed", listed(failed, failed.size()));
  return worst;
}

}  // namespace

Status runQuantize(const Arguments& arguments, const Progress& progress) {
  if (arguments.models.size() > 1) return quantizeSeveral(arguments, progress);
  return show(quantize(arguments, arguments.models.front(), exportPaths(arguments).front(), progress),
              arguments);
}

}  // namespace quantscope::cli

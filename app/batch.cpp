#include "app/batch.h"

#include <fmt/format.h>

#include "app/terminal.h"
#include "core/base/text.h"

namespace quantscope::cli {

BatchEntry showAmongOthers(const Outcome& outcome, const Arguments& arguments, Detail detail) {
  BatchEntry entry{outcome.report.model->path, outcome.status()};
  if (arguments.json) {
    entry.json = outcomeJson(outcome);
  } else {
    print(fmt::format("== {}\n", printable(entry.model.string())));
    showText(outcome, detail);
    print("\n");
  }
  tellEach("failed", outcome.failures, entry.model.string() + ": ");
  return entry;
}

Status showBatch(std::span<const BatchEntry> entries, const Arguments& arguments) {
  std::vector<std::string> failed;
  for (const BatchEntry& entry : entries) {
    if (entry.status != Status::Done) failed.push_back(entry.model.string());
  }
  print(arguments.json
            ? batchJson(entries)
            : fmt::format("{} of {} models are done.\n", entries.size() - failed.size(), entries.size()));
  if (!failed.empty()) tell("failed", listed(failed, failed.size()));
  return std::ranges::max_element(entries, {}, &BatchEntry::status)->status;
}

}  // namespace quantscope::cli

#pragma once

#include "app/arguments.h"
#include "core/project/carry_out.h"

namespace quantscope::cli {

struct Outcome : ModelResult {
  std::vector<std::filesystem::path> otherFiles;  // the plan and the reports

  std::vector<Answers> tried;

  Status status() const { return failures.empty() ? Status::Done : Status::NotMet; }
};

// One of several models.
struct BatchEntry {
  std::filesystem::path model;
  Status status = Status::Done;
  std::string json;   // from outcomeJson(), if it came that far
  std::string error;  // if not
  std::optional<Written> written;
};

enum class Detail { Summary, Tables };

// Prints text or JSON, tells of warnings and failures, and returns the exit status.
Status show(const Outcome& outcome, const Arguments& arguments, Detail detail);

// Prints the text under the model's name, or keeps the JSON for showBatch(), which returns the worst status.
BatchEntry showAmongOthers(const Outcome& outcome, const Arguments& arguments,
                           Detail detail = Detail::Tables);
Status showBatch(std::span<const BatchEntry> entries, const Arguments& arguments);

}  // namespace quantscope::cli

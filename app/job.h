#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "app/arguments.h"
#include "core/report/report.h"

// The steps that the subcommands with a plan share: open, carry out, show.
namespace quantscope::cli {

// One model with its samples and the plan that the flags ask for.
struct Job {
  std::unique_ptr<Workspace> workspace;
  Plan plan;
  std::filesystem::path exportPath;  // empty: none
};

// Both refuse whatever would fail later and can be known now.
void checkRequest(const Arguments& arguments, const std::filesystem::path& exportPath, const Model& model,
                  const Data& data);
Job openJob(const Arguments& arguments, const std::filesystem::path& model,
            const std::filesystem::path& exportPath, const Progress& progress);

// Saves the plan if the flags ask for that.
void saveJobPlan(const Job& job, const Arguments& arguments);

struct Outcome {
  Report report;
  std::vector<std::filesystem::path> exportFiles;  // the model first; none if no export is in place
  std::vector<std::filesystem::path> otherFiles;   // the plan and the reports
  std::optional<Tuned> tuned;
  Diagnostics failures;  // of the verification, the gates and the goal

  Status status() const { return failures.empty() ? Status::Done : Status::NotMet; }
};

// Saves the plan, measures it, writes the export and the reports, and applies the gates. `judge` then
// takes the place of applying the limits.
Outcome carryOut(const Job& job, const Arguments& arguments, Findings findings, const Progress& progress,
                 const std::function<void(Outcome&)>& judge = {});

enum class Detail { Summary, Tables };

// Prints text or JSON, tells of warnings and failures, and returns the exit status.
Status show(const Outcome& outcome, const Arguments& arguments, Detail detail = Detail::Tables);

void showText(const Outcome& outcome, Detail detail = Detail::Tables);

}  // namespace quantscope::cli

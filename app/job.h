#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "app/arguments.h"
#include "core/data/companions.h"
#include "core/model/network_writer.h"
#include "core/report/report.h"

// The steps that the subcommands with a plan share: open, carry out, show.
namespace quantscope::cli {

// One model with its samples and the plan that the flags ask for.
struct Job {
  std::unique_ptr<Workspace> workspace;
  Plan plan;
  std::filesystem::path exportPath;  // empty: none
  bool isRecorded = false;           // in the ExportRecord of its folder, since the user named only that
  DataFileName dataFileName = DataFileName::Dotted;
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
  std::optional<Companions> companions;            // of a folder that was written
  std::optional<Tuned> tuned;
  Diagnostics failures;  // of the verification, the gates and the goal

  void fail(const Diagnostic& failure) {
    append(failures, {failure});
    if (tuned) tuned->met = false;
  }
  Status status() const { return failures.empty() ? Status::Done : Status::NotMet; }
};

// The file was not run as its users will run it, so no gate on its quality is met. Empty if it was, or if
// there is no such gate.
Diagnostics unmeasuredGates(const Arguments& arguments, const Verdict& verdict);

// Saves the plan, measures it, applies the gates, and writes the export and the reports. `judge` takes the
// place of applying the limits. An export that misses any replaces no earlier one.
Outcome carryOut(const Job& job, const Arguments& arguments, Findings findings, const Progress& progress,
                 const std::function<void(Outcome&)>& judge = {});

enum class Detail { Summary, Tables };

// Prints text or JSON, tells of warnings and failures, and returns the exit status.
Status show(const Outcome& outcome, const Arguments& arguments, Detail detail = Detail::Tables);

void showText(const Outcome& outcome, Detail detail = Detail::Tables);

}  // namespace quantscope::cli

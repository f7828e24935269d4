#pragma once

#include "core/export/verification.h"
#include "core/project/generation.h"
#include "core/project/layout.h"
#include "core/report/report.h"

namespace quantscope {

// What is to be done with a project.
struct Request {
  std::optional<TuneGoal> goal;  // then each plan is searched for first
  std::vector<Limit> limits;  // on the result. Here and in the goal, a size is that of all models together.
  std::string command;        // the user's own evaluation
  std::filesystem::path evaluated;  // the one model of several that the command is for; empty for all
  Verification verification = Verification::Required;
  ReportDepth depth = ReportDepth::Estimate;
  bool sensitivity = false;
  bool predicts = false;       // that sensitivity
  bool otherPlans = false;     // the uniform and the kept ones are measured too
  bool requiresGoals = false;  // those in the plans count as `limits` do
  // Called once a model's plan is settled, so that a searched one outlives a stop or a failed export.
  std::function<void(const std::optional<Tuned>& tuned)> onPlan;
};

struct ModelResult {
  Report report;
  Layout::Files files;                   // none if no export is in place
  std::optional<Companions> companions;  // of a folder that was written, with its last model
  std::optional<Tuned> tuned;
  std::optional<Written> written;  // by the encoder and the decoder that this model is one of
  Diagnostics failures;            // of the verification, the limits and the goal
};

// One result for each model. A search changes the project's plans. `layout` is null where nothing is to be
// exported. An export that fails its verification or misses a limit replaces no earlier one.
std::vector<ModelResult> carryOut(Project& project, const Request& request, Layout* layout,
                                  const Progress& progress);

}  // namespace quantscope

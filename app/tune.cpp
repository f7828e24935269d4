#include <fmt/format.h>

#include "app/commands.h"
#include "app/folder.h"
#include "app/terminal.h"
#include "core/export/export_model.h"

namespace quantscope::cli {
namespace {

TuneGoal goalOf(const Arguments& arguments) {
  TuneGoal goal = arguments.goal;
  goal.limits = arguments.judging.limits;
  goal.command = arguments.judging.given.command;
  return goal;
}

// "Met" must hold for what was written. Other samples than the search's may miss a limit by chance, so there
// a miss counts only once it is beyond doubt.
void holdToGoal(Outcome& outcome, Tuned tuned, const TuneGoal& goal) {
  Report& report = outcome.report;
  const bool onOthers =
      report.data.calibration != report.data.evaluation || (report.quality() && report.quality()->heldOut);
  const std::string basis = basisOf(report.quality()) + " of " + report.data.evaluation->origin;
  if (!tuned.met) outcome.failures.push_back({Diagnostic::Kind::Goal, tuned.summary});
  for (const Limit& limit : tuned.met&& report.quality() ? goal.limits : std::vector<Limit>()) {
    const LimitFindings found = applyLimits({&limit, 1}, report.metrics(), basis);
    if (onOthers) append(report.warnings, found.doubts);
    if (found.misses.empty() || (onOthers && !found.doubts.empty())) continue;
    tuned.met = false;
    tuned.summary += " " + found.misses.front().message;
    outcome.failures.push_back({Diagnostic::Kind::Goal, found.misses.front().message});
  }
  outcome.tuned = std::move(tuned);
}

Outcome tune(Job& job, const Arguments& arguments, const Progress& progress) {
  const TuneGoal goal = goalOf(arguments);
  if (!arguments.exportTo.empty()) requireExportable(*job.workspace, job.plan);
  const Tuned tuned = tunePlan(*job.workspace, job.plan, goal, progress);
  const DataSettings data = job.plan.data;
  job.plan = tuned.best.plan;
  job.plan.data = data;
  if (tuned.cancelled) {
    saveJobPlan(job, arguments);
    if (!arguments.plan.saveTo.empty()) {
      tell("note",
           fmt::format("The best plan so far is in {}. {}", arguments.plan.saveTo.string(), tuned.summary));
    }
    throw Cancelled();
  }

  return carryOut(job, arguments, {.frontier = tuned.frontier, .warnings = tuned.warnings}, progress,
                  [&](Outcome& outcome) { holdToGoal(outcome, tuned, goal); });
}

}  // namespace

Status runTune(const Arguments& arguments, const Progress& progress) {
  const TuneGoal goal = goalOf(arguments);
  if (goal.limits.empty() && !goal.weightError)
    throw InputError(
        "tune needs a goal: --at-most, --at-least, --max-size, --min-sqnr or --max-weight-error.");
  if (goal.limitOn(kCommand) && goal.command.empty())
    throw InputError("A limit on `command` needs --evaluate. A plan file's command is never run unasked.");
  checkGoal(goal);
  return runOnModelOrFolder(arguments, tune, progress);
}

}  // namespace quantscope::cli

#include <fmt/format.h>

#include "app/commands.h"
#include "app/folder.h"
#include "app/terminal.h"
#include "core/base/units.h"

namespace quantscope::cli {
namespace {

// The search saw only the calibration samples, so a miss on others is news but no failure.
void warnOfEvaluation(Report& report, const TuneGoal& goal) {
  const Quality* quality = report.previewed();
  if (goal.kind != TuneGoal::Kind::MinSqnr || !quality || quality->sqnrDb() >= goal.limit) return;
  report.warnings.push_back(
      {Diagnostic::Kind::Margin,
       fmt::format(
           "On {} the output SQNR is {}, under the floor of {}. Search on more samples, or raise the floor.",
           report.data.evaluation->origin, formatDecibels(quality->sqnrDb()), formatDecibels(goal.limit))});
}

Outcome tune(Job& job, const Arguments& arguments, const Progress& progress) {
  const Tuned tuned = tunePlan(*job.workspace, job.plan, *arguments.goal, progress);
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

  Outcome outcome = carryOut(job, arguments, {.frontier = tuned.frontier}, progress);
  outcome.tuned = tuned;
  if (tuned.met) {
    warnOfEvaluation(outcome.report, *arguments.goal);
  } else {
    outcome.failures.push_back({Diagnostic::Kind::Goal, tuned.summary});
  }
  return outcome;
}

}  // namespace

Status runTune(const Arguments& arguments, const Progress& progress) {
  if (!arguments.goal) throw InputError("tune needs a goal: --max-size, --min-sqnr or --max-weight-error.");
  return runOnModelOrFolder(arguments, tune, progress);
}

}  // namespace quantscope::cli

#include "app/commands.h"
#include "app/destinations.h"
#include "app/job.h"

namespace quantscope::cli {

Status runReport(const Arguments& arguments, const Progress& progress) {
  const Job job = openJob(arguments, arguments.models.front(), exportPaths(arguments).front(), progress);
  Findings findings;
  if (arguments.sensitivity) {
    findings.sensitivity = measureSensitivity(*job.workspace, job.plan, SensitivityMode::Alone, progress);
  }
  return show(carryOut(job, arguments, std::move(findings), progress), arguments, Detail::Summary);
}

}  // namespace quantscope::cli

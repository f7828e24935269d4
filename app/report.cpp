#include "app/commands.h"
#include "app/folder.h"

namespace quantscope::cli {
namespace {

Outcome report(Job& job, const Arguments& arguments, const Progress& progress) {
  Findings findings;
  if (arguments.sensitivity) {
    findings.sensitivity = measureSensitivity(*job.workspace, job.plan, SensitivityMode::Alone, progress);
  }
  return carryOut(job, arguments, std::move(findings), progress);
}

}  // namespace

Status runReport(const Arguments& arguments, const Progress& progress) {
  return runOnModelOrFolder(arguments, report, progress, Detail::Summary);
}

}  // namespace quantscope::cli

#include "app/commands.h"
#include "app/json_output.h"
#include "app/terminal.h"
#include "app/text_layout.h"
#include "core/search/safeguards.h"

namespace quantscope::cli {

Status runSensitivity(const Arguments& arguments, const Progress& progress) {
  const Job job(arguments, loneModelAt(arguments.models.front()), {}, progress);
  job.savePlans();
  const Project::Member& member = job.project().members.front();
  const Workspace workspace(member.model, member.data);
  const SensitivityMode mode = arguments.spared ? SensitivityMode::Spared : SensitivityMode::Alone;
  const Plan plan = withSafeguards(workspace, member.plan, progress);
  const Sensitivity sensitivity = arguments.predict ? predictSensitivity(workspace, plan, mode, progress)
                                                    : measureSensitivity(workspace, plan, mode, progress);
  const Report report =
      buildReport(workspace, plan, {.sensitivity = sensitivity}, progress, ReportDepth::Reviews);
  if (arguments.json) {
    print(sensitivityJson(report));
    return Status::Done;
  }
  const Samples& samples = *member.data.calibration;
  printBlocks({samples.synthetic ? "" : paragraph(samples.preprocessing, "Preprocessing: "),
               paragraph(explainSensitivity(sensitivity)),
               layOut(sensitivityTable(*report.model, sensitivity, report.reviews))});
  tellEach("warning", report.warnings);
  return Status::Done;
}

}  // namespace quantscope::cli

#include "app/commands.h"
#include "app/json_output.h"
#include "app/terminal.h"
#include "app/text_layout.h"

namespace quantscope::cli {

Status runCompare(const Arguments& arguments, const Progress& progress) {
  const std::shared_ptr<const Model> original = readModel(arguments.models[0], progress);
  const std::shared_ptr<const Model> changed = readModel(arguments.models[1], progress);
  const Data data = openData(overlayData({}, arguments.data), original->inputs, progress);
  const Verdict verdict = compareModels(*original, *changed, *data.evaluation, progress);

  std::vector<std::string> warnings = data.evaluation->notes;
  warnings.insert(warnings.end(), verdict.warnings.begin(), verdict.warnings.end());
  if (!verdict.notRun.empty()) warnings.push_back("Unverified: the models were not run. " + verdict.notRun);
  std::vector<std::string> failures = verdict.failures;
  for (std::string& miss : arguments.gates.misses(nullptr, &verdict)) failures.push_back(std::move(miss));

  if (arguments.json) {
    print(comparisonJson(*original, *changed, *data.evaluation, verdict, warnings, failures));
  } else {
    std::string summary;
    for (const std::string& line : describe(verdict)) summary += paragraph(line);
    printBlocks({layOut(outputTable(nullptr, &verdict)), summary});
    for (const std::string& warning : warnings) tell("warning", warning);
  }
  for (const std::string& failure : failures) tell("failed", failure);
  return failures.empty() ? Status::Done : Status::NotMet;
}

}  // namespace quantscope::cli

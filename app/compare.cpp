#include "app/commands.h"
#include "app/folder.h"
#include "app/json_output.h"
#include "app/terminal.h"
#include "app/text_layout.h"
#include "core/decode/model_data.h"

namespace quantscope::cli {

Status runCompare(const Arguments& arguments, const Progress& progress) {
  const std::shared_ptr<const Model> original = readModel(loneModelAt(arguments.models[0]), progress);
  const std::shared_ptr<const Model> changed = readModel(loneModelAt(arguments.models[1]), progress);
  const Data data = openModelData(overlayData({}, arguments.data), original, progress);
  const Verdict verdict = compareModels(*original, *changed, *data.evaluation, progress);

  Diagnostics warnings = sampleNotes({data.evaluation, data.evaluation});
  append(warnings, verdict.warnings);
  if (!verdict.notRun.empty())
    warnings.push_back({Diagnostic::Kind::NotRun, "Unverified: the models were not run. " + verdict.notRun});
  Diagnostics failures = verdict.failures;
  append(failures, arguments.gates.misses(nullptr, &verdict));

  if (arguments.json) {
    print(comparisonJson(*original, *changed, *data.evaluation, verdict, warnings, failures));
  } else {
    std::string summary;
    for (const std::string& line : describe(verdict)) summary += paragraph(line);
    printBlocks({layOut(outputTable(nullptr, &verdict)), summary});
    tellEach("warning", warnings);
  }
  tellEach("failed", failures);
  return failures.empty() ? Status::Done : Status::NotMet;
}

}  // namespace quantscope::cli

#include "app/commands.h"
#include "app/job.h"
#include "app/json_output.h"
#include "app/terminal.h"
#include "app/text_layout.h"
#include "core/export/compare_models.h"
#include "core/project/model_data.h"
#include "core/report/charts.h"
#include "core/report/diagnosis_tables.h"
#include "core/study/user_evaluation.h"

namespace quantscope::cli {

Status runCompare(const Arguments& arguments, const Progress& progress) {
  const std::shared_ptr<const Model> original = readModel(loneModelAt(arguments.models[0]), progress);
  const std::shared_ptr<const Model> changed = readModel(loneModelAt(arguments.models[1]), progress);
  const Data data = openModelData(overlayData({}, arguments.data), original, progress);
  const Workspace workspace(original, data);
  const Verdict verdict = compareModels(workspace, *changed, arguments.judging.given, progress);
  std::vector<MetricValue> figures = verdict.figures();
  if (const std::string& command = arguments.judging.given.command; !command.empty())
    figures.push_back(evaluateFile(workspace, command, changed->path, progress));
  const LimitFindings limits = applyLimits(arguments.judging.limits, figures, verdict);

  Diagnostics warnings = sampleNotes({data.evaluation, data.evaluation});
  append(warnings, verdict.warnings);
  if (!verdict.notRun.empty())
    warnings.push_back({Diagnostic::Kind::NotRun, "Unverified: the models were not run. " + verdict.notRun});
  append(warnings, limits.doubts);
  Diagnostics failures = verdict.failures;
  append(failures, limits.misses);

  const std::vector<QuantizedLayer> layers = findQuantizedLayers(*changed);
  std::optional<Explanation> explanation;
  if (verdict.quality() && !layers.empty()) {
    const Subject subject{{.judging = arguments.judging.given},
                          std::make_shared<Model>(asOnGpu(*original, *changed))};
    explanation = explain(workspace, subject, *verdict.quality(), progress);
  }

  if (arguments.json) {
    print(comparisonJson({workspace, *changed, verdict, figures, layers, explanation, warnings, failures}));
  } else {
    std::string summary = verdict.quality() ? paragraph(verdict.quality()->taskDescription, "Task: ") : "";
    if (!data.evaluation->synthetic) summary += paragraph(data.evaluation->preprocessing, "Preprocessing: ");
    for (const std::string& line : describe(verdict)) summary += paragraph(line);
    if (explanation)
      summary += paragraph(explainErrorPath(*original, explanation->path), "Error along the model: ");
    printBlocks(
        {layOut(quantizedLayerTable(layers, original.get(), explanation ? &explanation->path : nullptr)),
         explanation ? layOut(brokenSampleTable(explanation->samples)) : "",
         layOut(outputTable(nullptr, &verdict)), layOut(metricsTable(figures)), summary});
    tellEach("warning", warnings);
  }
  tellEach("failed", failures);
  return failures.empty() ? Status::Done : Status::NotMet;
}

}  // namespace quantscope::cli

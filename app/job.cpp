#include "app/job.h"

#include <fmt/format.h>

#include <QGuiApplication>
#include <QLoggingCategory>
#include <array>
#include <clocale>

#include "app/commands.h"
#include "app/destinations.h"
#include "app/json_output.h"
#include "app/terminal.h"
#include "app/text_layout.h"
#include "core/base/units.h"
#include "core/export/export_model.h"
#include "core/export/export_record.h"
#include "core/plan/plan_file.h"
#include "core/project/model_data.h"
#include "core/report/charts.h"
#include "core/report/diagnosis_tables.h"
#include "core/study/test_samples.h"
#include "core/study/trial.h"
#include "core/study/user_evaluation.h"
#include "ui/report/write_report.h"

namespace quantscope::cli {
namespace {

namespace fs = std::filesystem;

ReportDepth depthFor(const Arguments& arguments) {
  ReportDepth depth = arguments.noVerify ? ReportDepth::Estimate : ReportDepth::Errors;
  if (arguments.explain) depth = ReportDepth::Explanation;
  for (const fs::path& report : arguments.reports) depth = std::max(depth, reportDepthFor(report));
  return depth;
}

Verification verificationFor(const Arguments& arguments) {
  if (arguments.noVerify) return Verification::None;
  return arguments.gates.any() ? Verification::Thorough : Verification::Required;
}

bool limitsQuality(const Arguments& arguments) {
  return std::ranges::any_of(arguments.judging.limits, [](const Limit& limit) {
    return limit.metric->response != Metric::Response::None;
  });
}

// The limits of `tune` are its goal, which the search itself measures.
bool gatesQuality(const Arguments& arguments) {
  return arguments.gates.any() || (arguments.command != runTune && limitsQuality(arguments));
}

// Those that are slow, and so are measured only when a flag asks for them.
std::vector<MetricValue> askedFigures(const Job& job, const Arguments& arguments, const Findings& findings,
                                      const Progress& progress) {
  std::vector<MetricValue> figures;
  if (const std::string& command = arguments.judging.given.command; !command.empty())
    figures.push_back(evaluatePlan(*job.workspace, command, job.plan, progress));
  const std::vector<Limit>& limits = arguments.judging.limits;
  const bool wantsLatency = std::ranges::count(limits, &kLatency, &Limit::metric) > 0 ||
                            job.plan.judging.metric == kLatency.name ||
                            arguments.goal.minimize == TuneGoal::Minimize::Latency;
  if (wantsLatency && !(findings.verdict && findings.verdict->latency) &&
      whyNotRunnable(*job.workspace, progress).empty())
    figures.push_back(measureLatency(*job.workspace, job.plan, progress).ratio);
  return figures;
}

void applyGates(const Job& job, const Arguments& arguments, Outcome& outcome, const Progress& progress) {
  const Report& report = outcome.report;
  append(outcome.failures, arguments.gates.misses(report.previewed(), report.verdict()));
  if (report.verdict()) append(outcome.failures, unmeasuredGates(arguments, *report.verdict()));
  if (!arguments.gates.any() && !limitsQuality(arguments)) return;
  if (const std::string why = whyUntested(*job.workspace, job.plan, progress); !why.empty())
    outcome.fail({Diagnostic::Kind::Gate, "No limit on the error is met, since " + why});
}

void placeExport(StagedExport& staged, const Job& job, Outcome& outcome, const Progress& progress) {
  std::optional<ExportRecord> record;
  if (job.isRecorded)
    record.emplace(job.exportPath.parent_path()).requireReplaceable(job.exportPath, progress);
  Exported exported = staged.commit(outcome.failures.empty());
  outcome.exportFiles = exported.files;
  append(outcome.failures, exported.verdict.failures);
  append(outcome.report.warnings, exported.verdict.warnings);
  if (exported.files.empty()) {
    outcome.report.exportSha256.clear();
    if (exported.verdict.passed()) {
      outcome.fail({Diagnostic::Kind::Gate, fmt::format("The earlier {} was kept in its place.",
                                                        job.exportPath.filename().string())});
    }
  } else if (record) {
    record->add(job.exportPath, {});
    record->save();
  }
  outcome.report.findings.verdict = std::move(exported.verdict);
}

// A PDF needs Qt's fonts, and these need an application, though no display.
void writeReports(const Report& report, const std::vector<fs::path>& paths, const Progress& progress) {
  std::array<std::string, 3> words{"quantscope", "-platform", "offscreen"};
  std::array<char*, 4> argv{words[0].data(), words[1].data(), words[2].data(), nullptr};
  int argc = words.size();
  // Without a desktop session Qt warns of things, such as XDG_RUNTIME_DIR, that no report needs.
  QLoggingCategory::setFilterRules("*.warning=false");
  const QGuiApplication application(argc, argv.data());
  std::setlocale(LC_NUMERIC, "C");
  for (const fs::path& path : paths) writeReport(report, path, progress);
}

std::string adviceBlock(const std::vector<Advice>& advice) {
  std::string text = advice.empty() ? "" : "Advice\n";
  for (const Advice& hazard : advice)
    text += paragraph(hazard.message, "- ") + paragraph(hazard.remedy, "  Remedy: ");
  return text;
}

std::string explanationBlock(const Model& model, const Explanation& explanation) {
  return paragraph(explainErrorPath(model, explanation.path), "Error along the model: ") +
         layOut(explanationTable(model, explanation)) + "\n" + layOut(brokenSampleTable(explanation.samples));
}

std::string summaryBlock(const Outcome& outcome) {
  const Report& report = outcome.report;
  const std::optional<Verdict>& verdict = report.findings.verdict;
  std::string text = outcome.tuned ? paragraph(outcome.tuned->summary) : "";
  const Verdict forecast{
      .floatBytes = report.model->fileBytes,
      .bytes = report.estimate.fileBytes,
      .unoptimized = report.previewed() ? std::optional(*report.previewed()) : std::nullopt};
  for (const std::string& line : describe(verdict.value_or(forecast))) text += paragraph(line);
  for (const MetricValue& figure : report.findings.figures) text += paragraph(describe(figure));
  if (report.errorShares) {
    text += paragraph(
        fmt::format("Output SQNR by cause: {} from weights alone, {} from activations alone, on {}",
                    formatDecibels(report.errorShares->weightsSqnrDb),
                    formatDecibels(report.errorShares->activationsSqnrDb),
                    countedSamples(report.errorShares->sampleCount, report.data.evaluation->synthetic)));
  }
  if (verdict) text += paragraph("Verification: " + nameOf(verdict->outcome()));
  for (const fs::path& file : outcome.exportFiles) text += paragraph(file.string(), "Wrote ");
  for (const fs::path& file : outcome.otherFiles) text += paragraph(file.string(), "Wrote ");
  if (outcome.companions) text += paragraph(describe(*outcome.companions));
  if (!verdict && outcome.otherFiles.empty()) text += "Nothing was written; -o FILE writes the model.\n";
  return text;
}

}  // namespace

void checkRequest(const Arguments& arguments, const fs::path& exportPath, const Model& model,
                  const Data& data) {
  if (depthFor(arguments) == ReportDepth::Estimate && gatesQuality(arguments)) {
    throw InputError(
        "--no-verify measures nothing, so no --require gate or limit on a metric could be met. Leave out one "
        "or the other.");
  }
  checkDestinations(arguments, exportPath, model, data);
  checkKeeping(arguments.plan);
}

Diagnostics unmeasuredGates(const Arguments& arguments, const Verdict& verdict) {
  if (verdict.notAtDefaults.empty() || !gatesQuality(arguments)) return {};
  return {{Diagnostic::Kind::Gate,
           "No gate on the error is met, since the file was not run at the runtime's defaults. " +
               verdict.notAtDefaults}};
}

Job openJob(const Arguments& arguments, const fs::path& model, const fs::path& exportPath,
            const Progress& progress) {
  const std::shared_ptr<const Model> opened = readModel(model, progress);
  Plan plan = fitPlan(basePlan(arguments.plan, model), arguments.plan, *opened);
  plan.data = overlayData(plan.data, arguments.data);
  plan.judging = overlayJudging(plan.judging, arguments.judging);
  Data data = openModelData(plan.data, opened, progress);
  checkRequest(arguments, exportPath, *opened, data);
  const bool isRecorded = !exportPath.empty() && exportPath != arguments.exportTo;
  if (isRecorded) ExportRecord(exportPath.parent_path()).requireReplaceable(exportPath, progress);
  return {std::make_unique<Workspace>(opened, std::move(data), !arguments.noVerify), std::move(plan),
          exportPath, isRecorded};
}

void saveJobPlan(const Job& job, const Arguments& arguments) {
  if (!arguments.plan.saveTo.empty()) saveWithKept({planToSave(job.plan, arguments.plan)}, arguments.plan);
}

Outcome carryOut(const Job& job, const Arguments& arguments, Findings findings, const Progress& progress,
                 const std::function<void(Outcome&)>& judge) {
  Outcome outcome;
  // First, so that a searched plan outlives a failed export.
  saveJobPlan(job, arguments);
  if (!arguments.plan.saveTo.empty()) outcome.otherFiles.push_back(arguments.plan.saveTo);

  // What cannot be judged as asked should fail before a long export.
  if (!arguments.judging.given.command.empty())
    evaluateFile(*job.workspace, arguments.judging.given.command, job.workspace->model().path, progress);
  if (job.plan.judging != Judging() && !arguments.noVerify &&
      whyNotRunnable(*job.workspace, progress).empty())
    objectiveOf(*job.workspace, job.plan.judging, progress);

  std::optional<StagedExport> staged;
  if (!job.exportPath.empty()) {
    staged.emplace(*job.workspace, job.plan, job.exportPath, verificationFor(arguments), progress,
                   job.dataFileName);
    outcome.failures = staged->verdict().failures;
    findings.verdict = staged->verdict();
  }
  findings.figures = askedFigures(job, arguments, findings, progress);
  if (depthFor(arguments) == ReportDepth::Everything && !arguments.noComparison) {
    findings.uniformPlans = measureUniformPlans(*job.workspace, job.plan, progress);
    std::ranges::move(measureKeptPlans(*job.workspace, job.plan, progress),
                      std::back_inserter(findings.uniformPlans));
  }
  Report& report = outcome.report =
      buildReport(*job.workspace, job.plan, std::move(findings), progress, depthFor(arguments));
  if (!judge) {
    const LimitFindings found =
        applyLimits(arguments.judging.limits, report.metrics(), basisOf(report.quality()));
    outcome.failures.insert(outcome.failures.end(), found.misses.begin(), found.misses.end());
    append(report.warnings, found.doubts);
  } else {
    judge(outcome);
  }
  applyGates(job, arguments, outcome, progress);
  if (staged) placeExport(*staged, job, outcome, progress);
  if (!arguments.reports.empty()) writeReports(outcome.report, arguments.reports, progress);
  outcome.otherFiles.insert(outcome.otherFiles.end(), arguments.reports.begin(), arguments.reports.end());
  return outcome;
}

void showText(const Outcome& outcome, Detail detail) {
  const Report& report = outcome.report;
  Facts facts = planFacts(report);
  facts.insert(facts.begin(), modelFacts(*report.model).front());
  std::vector<FrontierPoint> frontier = report.findings.frontier;
  std::ranges::stable_sort(frontier, {}, &FrontierPoint::bytes);
  std::vector<std::string> blocks{layOut(facts)};
  if (detail == Detail::Tables) {
    blocks.insert(blocks.end(), {layOut(planTable(report)), layOut(keptReasonTable(*report.model, {})),
                                 layOut(frontierTable(*report.model, frontier)),
                                 layOut(outputTable(report.previewed(), report.verdict())),
                                 report.quality() ? layOut(metricsTable(report.metrics())) : "",
                                 adviceBlock(report.advice)});
  }
  if (report.explanation && detail == Detail::Tables)
    blocks.push_back(explanationBlock(*report.model, *report.explanation));
  blocks.push_back(summaryBlock(outcome));
  printBlocks(blocks);
  tellEach("warning", report.warnings);
}

Status show(const Outcome& outcome, const Arguments& arguments, Detail detail) {
  if (arguments.json) {
    print(outcomeJson(outcome));
  } else {
    showText(outcome, detail);
  }
  tellEach("failed", outcome.failures);
  return outcome.status();
}

}  // namespace quantscope::cli

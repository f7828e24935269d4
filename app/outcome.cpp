#include "app/outcome.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/json_output.h"
#include "app/terminal.h"
#include "app/text_layout.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/project/try_out.h"
#include "core/report/diagnosis_tables.h"
#include "core/report/figure_tables.h"
#include "core/report/island_tables.h"

namespace quantscope::cli {
namespace {

namespace fs = std::filesystem;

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

std::string answersBlock(const Answers& answers) {
  const auto wordsOf = [](const Answer& answer) {
    return answer.text.value_or(fmt::format("{}", fmt::join(answer.lines, "; ")));
  };
  return paragraph(answers.name, "Tried: ") + paragraph(wordsOf(answers.expected), "Float: ") +
         paragraph(wordsOf(answers.actual), "Quantized: ") + paragraph(describeDifference(answers));
}

std::string summaryBlock(const Outcome& outcome) {
  const Report& report = outcome.report;
  const std::optional<Verdict>& verdict = report.findings.verdict;
  std::string text = outcome.tuned ? paragraph(outcome.tuned->summary) : "";
  for (const std::string& line : describe(verdict ? *verdict : report.outcome())) text += paragraph(line);
  for (const MetricValue& figure : report.findings.figures) {
    if (!outcome.written || !findValue(outcome.written->figures, *figure.metric))
      text += paragraph(describe(figure));
  }
  if (outcome.written) text += paragraph(describe(*outcome.written));
  if (report.errorShares) {
    text += paragraph(
        fmt::format("Output SQNR by cause: {} from weights alone, {} from activations alone, on {}",
                    formatDecibels(report.errorShares->weightsSqnrDb),
                    formatDecibels(report.errorShares->activationsSqnrDb),
                    countedSamples(report.errorShares->sampleCount, report.data.evaluation->synthetic)));
  }
  for (const GoalCheck::Part& part : report.goal().parts) text += paragraph(describe(part));
  if (verdict) text += paragraph("Verification: " + nameOf(verdict->outcome()));
  for (const fs::path& file : outcome.files) text += paragraph(file.string(), "Wrote ");
  for (const fs::path& file : outcome.otherFiles) text += paragraph(file.string(), "Wrote ");
  if (outcome.companions) text += paragraph(describe(*outcome.companions));
  if (!verdict && outcome.otherFiles.empty()) text += "Nothing was written; -o FILE writes the model.\n";
  return text;
}

void showText(const Outcome& outcome, Detail detail) {
  const Report& report = outcome.report;
  Facts facts = planFacts(report);
  facts.insert(facts.begin(), modelFacts(*report.model).front());
  std::vector<FrontierPoint> frontier = report.findings.frontier;
  std::ranges::stable_sort(frontier, {}, &FrontierPoint::bytes);
  std::vector<std::string> blocks{layOut(facts)};
  if (detail == Detail::Tables) {
    blocks.insert(
        blocks.end(),
        {layOut(planTable(report)), layOut(keptReasonTable(*report.model, {})),
         layOut(islandCauseTable(report.estimate.islands)), layOut(frontierTable(*report.model, frontier)),
         layOut(outputTable(report.previewed(), report.verdict())),
         report.quality() ? layOut(metricsTable(report.metrics())) : "", adviceBlock(report.advice)});
  }
  if (report.explanation && detail == Detail::Tables)
    blocks.push_back(explanationBlock(*report.model, *report.explanation));
  std::ranges::transform(outcome.tried, std::back_inserter(blocks), answersBlock);
  blocks.push_back(summaryBlock(outcome));
  printBlocks(blocks);
  tellEach("warning", report.warnings);
}

const Written* writtenAmong(std::span<const BatchEntry> entries) {
  const auto found =
      std::ranges::find_if(entries, [](const BatchEntry& entry) { return entry.written.has_value(); });
  return found == entries.end() ? nullptr : &*found->written;
}

}  // namespace

Status show(const Outcome& outcome, const Arguments& arguments, Detail detail) {
  if (arguments.json) {
    print(outcomeJson(outcome));
  } else {
    showText(outcome, detail);
  }
  tellEach("failed", outcome.failures);
  return outcome.status();
}

BatchEntry showAmongOthers(const Outcome& outcome, const Arguments& arguments, Detail detail) {
  BatchEntry entry{outcome.report.model->path, outcome.status()};
  entry.written = outcome.written;
  if (arguments.json) {
    entry.json = outcomeJson(outcome);
  } else {
    print(fmt::format("== {}\n", printable(entry.model.string())));
    showText(outcome, detail);
    print("\n");
  }
  tellEach("failed", outcome.failures, entry.model.string() + ": ");
  return entry;
}

Status showBatch(std::span<const BatchEntry> entries, const Arguments& arguments) {
  std::vector<std::string> failed;
  for (const BatchEntry& entry : entries) {
    if (entry.status != Status::Done) failed.push_back(entry.model.string());
  }
  const Written* written = arguments.models.size() == 1 ? writtenAmong(entries) : nullptr;
  print(arguments.json
            ? batchJson(entries, written)
            : fmt::format("{} of {} models are done.\n", entries.size() - failed.size(), entries.size()));
  if (!failed.empty()) tell("failed", listed(failed, failed.size()));
  return std::ranges::max_element(entries, {}, &BatchEntry::status)->status;
}

}  // namespace quantscope::cli

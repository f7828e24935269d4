#include <fmt/format.h>

#include "core/base/processor.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/report/island_tables.h"
#include "core/runtime/runtime.h"
#include "core/study/layer_output.h"
#include "ui/report/sections.h"

namespace quantscope::pdf {
namespace {

// Nobody reads statistics by the thousand on paper.
void addStatisticsTable(Pages& pages, const std::string& title, const std::string& introduction,
                        const FigureTable& table) {
  constexpr size_t kMostRows = 300;
  if (table.rowCount() <= kMostRows) {
    addTableSection(pages, title, introduction, table);
  } else {
    pages.heading(title, fmt::format("The CSV report has them for all {} layers.", table.rowCount()), 0);
  }
}

}  // namespace

void addMetrics(Pages& pages, const Report& report) {
  const Quality* quality = report.quality();
  if (!quality) return;
  addTableSection(pages, "Metrics",
                  fmt::format("{} against the float model, on {}. The task was taken to be {}.",
                              quality == report.previewed() ? "The preview" : "The written file",
                              basisOf(quality), printable(quality->taskDescription)),
                  metricsTable(report.metrics()));
}

void addProvenance(Pages& pages, const Report& report) {
  Facts facts;
  for (const auto& [name, hash] : report.sha256)
    facts.insert(facts.end(), {{"Source", printable(name)}, {"SHA-256", hash}});
  for (const auto& [name, hash] : report.exportSha256)
    facts.insert(facts.end(), {{"Export", printable(name)}, {"SHA-256", hash}});
  facts.emplace_back("Runtime", describe(Runtime::current().info()));
  facts.emplace_back("Processor", printable(processorName()));
  if (findValue(report.findings.figures, kCommand))
    facts.emplace_back("Evaluation", printable(report.plan.judging.command));
  pages.heading("What was measured, and where", {}, 800);
  pages.facts(facts);
}

void addIslandCauses(Pages& pages, const Report& report) {
  addTableSection(pages, "What stays in float32",
                  "The model computes in " + describePrecision(report) + ". The appendix lists each.",
                  islandCauseTable(report.estimate.islands));
}

void addIslands(Pages& pages, const Report& report) {
  addTableSection(pages, "Float32 islands", "In the order of the graph.",
                  islandTable(report.estimate.islands));
}

void startAppendix(Pages& pages, const Report& /*report*/) {
  pages.breakPage();
  pages.paragraph("Appendix", kTitle);
  pages.paragraph("Each output and each layer, for looking things up.", kCaption);
}

void addOutputs(Pages& pages, const Report& report) {
  const Samples& samples = *report.data.evaluation;
  const Quality* quality = report.quality();
  std::string introduction = fmt::format("Each output against the float model's, on {}.", basisOf(quality));
  if (report.verdict())
    introduction += " The written file was run with the runtime's optimizations off, and again with them on.";
  if (const Quality* previewed = report.previewed();
      previewed && previewed->sampleCount < quality->sampleCount)
    introduction +=
        fmt::format(" The preview and the run without optimizations took an even {} of the samples.",
                    previewed->sampleCount);
  if (const auto& shares = report.errorShares) {
    introduction +=
        fmt::format(" On {}, quantizing only the weights would give {}, and only the activations {}.",
                    countedSamples(shares->sampleCount, samples.synthetic),
                    formatDecibels(shares->weightsSqnrDb), formatDecibels(shares->activationsSqnrDb));
  }
  addTableSection(pages, "Error of each output", introduction,
                  outputTable(report.previewed(), report.verdict()));
}

void addVerdict(Pages& pages, const Report& report) {
  const Verdict* verdict = report.verdict();
  if (!verdict) return;
  pages.heading("Verdict on the exported file: " + nameOf(verdict->outcome()),
                "Measured from the two files, on the machine that made this report.");
  for (const Diagnostic& failure : verdict->failures)
    pages.paragraph(failure.message, {kBody.size, true, kOrange});
  for (const std::string& line : describe(*verdict)) pages.bullet(line);
}

void addAdvice(Pages& pages, const Report& report) {
  constexpr size_t kMostWarnings = 40;
  if (report.advice.empty() && report.warnings.empty()) return;
  pages.heading("Advice and warnings", {}, 400);
  for (const Advice& advice : report.advice) pages.bullet(advice.message + " Remedy: " + advice.remedy);
  for (size_t i = 0; i < std::min(report.warnings.size(), kMostWarnings); ++i)
    pages.bullet(report.warnings[i].message);
  if (report.warnings.size() > kMostWarnings) {
    pages.bullet(fmt::format("The command line prints {} more.", report.warnings.size() - kMostWarnings));
  }
}

void addLayerTable(Pages& pages, const Report& report) {
  FigureTable table = planTable(report);
  if (!table.columns.empty()) {
    FigureTable::Column numbers{"#", FigureTable::Content::Number, {}};
    for (size_t row = 1; row <= table.rowCount(); ++row) numbers.cells.push_back(std::to_string(row));
    table.columns.insert(table.columns.begin(), numbers);
    std::string introduction =
        "Every layer that can be quantized, in the order of the graph. Sizes include scales.";
    if (const Quality* quality = report.previewed()) {
      introduction += fmt::format(" Layer outputs were measured on at most {}.",
                                  countedSamples(kLayerOutputBudget.samples, quality->synthetic));
    }
    addTableSection(pages, "Layers", introduction, table);
  }
  addTableSection(pages, "Other tensors",
                  "These are never quantized as weights. The CSV report lists each of them.",
                  keptReasonTable(*report.model, {}));
}

void addStatistics(Pages& pages, const Report& report) {
  FigureTable table = statisticsTable(*report.model, report.reviews);
  // The layer table has the shapes, and the names need the room.
  std::erase_if(table.columns, [](const FigureTable::Column& column) { return column.title == "Shape"; });
  addStatisticsTable(
      pages, "Weight statistics",
      "Of the tensors as stored, with the scheme that suits each and the weight SQNR that it would give.",
      table);
}

void addActivations(Pages& pages, const Report& report) {
  const Samples& samples = *report.data.calibration;
  addStatisticsTable(pages, "Activation statistics",
                     fmt::format("What each layer's input held in the float model, over {}.",
                                 countedSamples(samples.count(), samples.synthetic)),
                     activationTable(*report.model, report.activations));
}

void addGlossary(Pages& pages, const Report& report) {
  pages.heading("Terms", {}, 1500);
  Facts metrics;
  for (const MetricValue& figure : report.metrics()) {
    if (figure.metric != &kSqnr) metrics.emplace_back(figure.metric->title, figure.metric->meaning);
  }
  pages.facts(metrics, 1000);
  pages.facts(
      {
          {"SQNR",
           "Signal-to-quantization-noise ratio: 10 log10 of the values' energy over their error's. At 20 dB "
           "the error is 10% of the signal, and at 40 dB it is 1%. A model's figure is that of its worst "
           "judged output."},
          {"Weight SQNR", "A layer's quantized weights against its float weights."},
          {"Layer output SQNR",
           "One layer's result when it is fed the float model's values, so that no other layer's error "
           "counts."},
          {"Top-1 same", "How often the quantized model picks the class that the float model picks."},
          {"KL", "The mean Kullback-Leibler divergence between the two models' probabilities, in nats."},
          {"Exact", "No error at all."},
          {"Not reached", "No sample runs the layer, so nothing is known of its effect."},
          {"Kurtosis", "How heavy the tails are: 0 for a normal distribution."},
          {"Outliers", "The share of values more than 1.5 interquartile ranges outside the quartiles."},
          {"Sparsity", "The share of values within 0.0000001 of zero."},
          {"Channel spread", "The widest channel's range over the median channel's."},
      },
      1000);
}

}  // namespace quantscope::pdf

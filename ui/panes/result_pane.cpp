#include "ui/panes/result_pane.h"

#include <QHBoxLayout>
#include <QHeaderView>
#include <QLabel>
#include <QTreeWidget>
#include <QVBoxLayout>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/model/model_traits.h"
#include "core/report/figure_tables.h"
#include "ui/document/document.h"
#include "ui/document/exports.h"
#include "ui/document/results.h"
#include "ui/widgets/figure_table.h"
#include "ui/widgets/fold.h"
#include "ui/widgets/glossary.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

constexpr int kMostRowsShown = 12;
constexpr size_t kMostWarnings = 20;

QString optionally(std::optional<double> value, std::string (*write)(double)) {
  return value ? shown(write(*value)) : "–";
}

QStringList cellsOf(const OutputQuality& output) {
  return {shown(output.name) + (output.judged ? "" : " (not judged)"),
          shown(formatDecibels(output.sqnrDb)),
          QString::number(output.error.cosine(), 'f', 6),
          shown(formatNumber(output.error.mse())),
          shown(formatNumber(output.error.mae())),
          shown(formatNumber(output.error.maximum)),
          optionally(output.top1Agreement, formatPercent),
          optionally(output.klDivergence, formatNumber),
          optionally(output.accuracy, formatPercent),
          shown(formatDecibels(output.worstSampleSqnrDb)) + QString(" (#%1)").arg(output.worstSample)};
}

void appendWarnings(QStringList& lines, const Diagnostics& warnings) {
  for (size_t index = 0; index < std::min(warnings.size(), kMostWarnings); ++index)
    lines << "⚠ " + shown(warnings[index].message);
  if (warnings.size() > kMostWarnings)
    lines << "… and " + shown(counted(warnings.size() - kMostWarnings, "more warning"));
}

// The pane scrolls as a whole.
void fitToRows(QTreeWidget* table) {
  table->setFixedHeight(table->header()->sizeHint().height() + 4 +
                        std::min(table->topLevelItemCount(), kMostRowsShown) *
                            std::max(table->sizeHintForRow(0), 0));
}

void showLines(QLabel* label, const QStringList& lines) {
  label->setText(lines.join('\n'));
  label->setVisible(!lines.isEmpty());
}

}  // namespace

ResultPane::ResultPane(Document& document)
    : document_(document),
      metrics_(figureTable({{"Metric", "Those that apply to the model's task. The first is the headline."},
                            {"Float", "The float model's value."},
                            {"This plan", "On the evaluation samples."},
                            {"95% interval", "Where the value would lie on many more samples like these."}})),
      outputs_(figureTable(
          {{"Output", "The model's outputs. Class numbers have the error of the scores behind them."},
           {"SQNR", glossary::kSqnr},
           {"Cosine", glossary::kCosine},
           {"MSE", glossary::kMse},
           {"MAE", glossary::kMae},
           {"Max error", glossary::kMaximumError},
           {"Top-1", glossary::kTop1},
           {"KL", glossary::kDivergence},
           {"Accuracy", "How often the quantized model picks the labelled class."},
           {"Worst sample", glossary::kWorstSample}})),
      goal_(paragraph()),
      heading_(paragraph()),
      verdict_(paragraph()),
      remarks_(paragraph()) {
  metrics_->setObjectName("metrics");
  outputs_->setObjectName("outputs");
  goal_->setObjectName("goal");
  verdict_->setObjectName("verdict");
  remarks_->setObjectName("remarks");
  heading_->setFont(scaledFont(font(), 1, true));
  remarks_->setForegroundRole(QPalette::PlaceholderText);

  auto* words = new QVBoxLayout;
  words->setContentsMargins(6, 4, 8, 0);
  words->setSpacing(3);
  for (QLabel* label : {goal_, heading_, verdict_, remarks_}) words->addWidget(label);
  words->addStretch();
  auto* both = new QHBoxLayout;
  both->addWidget(metrics_, 1, Qt::AlignTop);
  both->addLayout(words, 1);
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->setSpacing(0);
  box->addLayout(both);
  box->addWidget(folded("Each output", outputs_));
  box->addStretch(1);

  follow(document.results(), &Results::changed);
  const auto followExport = [this](JobKind kind) {
    if (kind == JobKind::Export) invalidate();
  };
  connect(&document.jobs(), &Jobs::started, this, followExport);
  connect(&document.jobs(), &Jobs::ended, this, followExport);
}

void ResultPane::refresh() {
  showMetrics();
  showOutputs();
  showVerdict();
  QStringList goal;
  for (const GoalCheck::Part& part : document_.results().totals().goal.parts) goal << shown(describe(part));
  showLines(goal_, goal);
  showLines(remarks_, remarks());
}

void ResultPane::showMetrics() {
  const Totals& totals = document_.results().totals();
  const Measured<Preview>& preview = document_.measurements().preview();
  std::vector<MetricValue> figures = totals.figures;
  if (!totals.quality && preview.value)
    figures.insert(figures.begin(), preview.value->quality.figures.begin(),
                   preview.value->quality.figures.end());
  std::erase_if(figures, [](const MetricValue& figure) { return figure.metric == &kMegabytes; });
  std::vector<QStringList> rows;
  rows.reserve(figures.size());
  for (const MetricValue& figure : figures) {
    rows.push_back({shown(figure.metric->title), shown(formatValue(*figure.metric, figure.floatValue)),
                    shown(valueCell(figure)), shown(describeInterval(figure))});
  }
  fillTable(metrics_, rows, !preview.isFor(document_.sharedPlan()) && !totals.isOfExport);
  metrics_->headerItem()->setText(2, totals.isOfExport ? "The export" : "This plan");
  for (int row = 0; row < metrics_->topLevelItemCount(); ++row)
    metrics_->topLevelItem(row)->setToolTip(0, asTooltip(shown(figures[row].metric->meaning)));
  fitToRows(metrics_);
}

void ResultPane::showOutputs() {
  const Measured<Preview>& preview = document_.measurements().preview();
  std::vector<QStringList> rows;
  if (preview.value)
    std::ranges::transform(preview.value->quality.outputs, std::back_inserter(rows), cellsOf);
  fillTable(outputs_, rows, !preview.isFor(document_.sharedPlan()));
  fitToRows(outputs_);
}

void ResultPane::showVerdict() {
  const auto& exported = document_.exports().last().value;
  const bool isWriting = document_.jobs().isRunning(JobKind::Export);
  const bool stale = !document_.exports().isLastCurrent() && !isWriting;
  setStale(heading_, stale);
  setStale(verdict_, stale);
  if (isWriting || !exported) {
    showLines(heading_, isWriting ? QStringList{"Exporting and verifying…"} : QStringList());
    showLines(verdict_, {});
    return;
  }
  const Verdict& verdict = *exported;
  const QString outcome = !verdict.passed() ? " failed verification"
                          : verdict.quality() && verdict.quality()->ruined()
                              ? " is as previewed, but far from the float model"
                          : verdict.notRun.empty() ? " is verified"
                                                   : " was not run";
  showLines(heading_, {(verdict.files.empty() ? "The export" : shown(titleOfModel(verdict.files.front()))) +
                       outcome + (stale ? " (an earlier plan)" : "")});
  QStringList lines;
  appendWarnings(lines, verdict.failures);
  for (const std::string& line : describe(verdict)) lines << shown(line);
  appendWarnings(lines, verdict.warnings);
  showLines(verdict_, stale ? QStringList() : lines);
}

QStringList ResultPane::remarks() const {
  const Measurements& measurements = document_.measurements();
  const SharedPlan& plan = document_.sharedPlan();
  const Data& samples = document_.workspace()->data();
  const auto& preview = measurements.preview().value;
  QStringList lines;
  if (preview && !preview->notRun.empty()) {
    lines << "⚠ The model was not run. " + shownLines(preview->notRun);
  } else if (samples.evaluation->synthetic) {
    lines << "⚠ Measured on synthetic inputs, which can mislead. Add real samples for figures to rely on.";
  } else if (preview) {
    lines << shown("Measured on " + basisOf(&preview->quality) + " from " + samples.evaluation->origin + "." +
                   (preview->quality.heldOut ? " The weights were fitted to the others; evaluation samples "
                                               "of their own give narrower intervals."
                                             : ""));
  }
  const Totals& totals = document_.results().totals();
  if (measurements.estimate().isFor(plan) && totals.runsHere && !totals.isOfExport) {
    const auto& latency = measurements.latency();
    lines << shown("Once loaded, its weights take " +
                   formatBytes(measurements.estimate().value->memoryBytes) + "." +
                   (latency.isFor(plan) && *latency.value
                        ? " It loads in " + formatLatency((*latency.value)->loadMilliseconds) + "."
                        : ""));
  }
  if (const auto& shares = measurements.shares(); shares.isFor(plan) && *shares.value) {
    lines << shown("With only the weights quantized: " + formatDecibels((*shares.value)->weightsSqnrDb) +
                   ". With only the activations: " + formatDecibels((*shares.value)->activationsSqnrDb) +
                   ".");
  }
  for (const auto& source : {samples.calibration, samples.evaluation}) {
    for (const std::string& note : source->notes) lines << shown(note);
  }
  if (preview) appendWarnings(lines, preview->quality.warnings);
  if (const auto& estimate = measurements.estimate().value) appendWarnings(lines, estimate->warnings);
  lines.removeDuplicates();
  return lines;
}

}  // namespace quantscope

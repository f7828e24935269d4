#include "ui/panes/result_panes.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QTreeWidget>

#include "core/base/text.h"
#include "core/base/units.h"
#include "ui/document/exports.h"
#include "ui/widgets/figure_table.h"
#include "ui/widgets/glossary.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

constexpr int kFewestRowsShown = 4;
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

}  // namespace

OutputsPane::OutputsPane(Document& document)
    : document_(document),
      table_(figureTable(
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
      remarks_(paragraph()) {
  table_->setObjectName("outputs");
  remarks_->setContentsMargins(10, 0, 10, 6);
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->addWidget(table_, 1);
  box->addWidget(remarks_);
  follow(document, &Document::planChanged);
  follow(document.measurements(), &Measurements::outputsChanged, &Measurements::layersChanged);
}

void OutputsPane::refresh() {
  const Measured<Preview>& preview = document_.measurements().preview();
  const bool stale = !preview.isFor(document_.sharedPlan());
  std::vector<QStringList> rows;
  if (preview.value) {
    for (const OutputQuality& output : preview.value->quality.outputs) rows.push_back(cellsOf(output));
  }
  fillTable(table_, rows, stale);
  table_->setMinimumHeight(table_->header()->sizeHint().height() + 4 +
                           std::min(table_->topLevelItemCount(), kFewestRowsShown) *
                               table_->sizeHintForRow(0));
  remarks_->setText(remarks().join('\n'));
  setStale(remarks_, stale);
}

QStringList OutputsPane::remarks() const {
  const Measurements& measurements = document_.measurements();
  const Data& samples = document_.workspace()->data();
  QStringList lines;
  if (const auto& preview = measurements.preview().value; preview && !preview->notRun.empty()) {
    lines << "⚠ The model was not run. " + shownLines(preview->notRun);
  } else if (samples.evaluation->synthetic) {
    lines << "⚠ Measured on synthetic inputs, which can mislead. Add real samples for figures to rely on.";
  } else if (preview) {
    lines << shown("Measured on " + basisOf(&preview->quality) + " from " + samples.evaluation->origin + "." +
                   (preview->quality.heldOut ? " The weights were fitted to the others; evaluation samples "
                                               "of their own give narrower intervals."
                                             : ""));
  }
  if (const auto& shares = measurements.shares(); shares.isFor(document_.sharedPlan()) && *shares.value) {
    lines << shown("With only the weights quantized: " + formatDecibels((*shares.value)->weightsSqnrDb) +
                   ". With only the activations: " + formatDecibels((*shares.value)->activationsSqnrDb) +
                   ".");
  }
  for (const auto& source : {samples.calibration, samples.evaluation}) {
    for (const std::string& note : source->notes) lines << shown(note);
  }
  if (const auto& preview = measurements.preview().value) appendWarnings(lines, preview->quality.warnings);
  if (const auto& estimate = measurements.estimate().value) appendWarnings(lines, estimate->warnings);
  lines.removeDuplicates();
  return lines;
}

VerdictPane::VerdictPane(Document& document)
    : document_(document), heading_(paragraph()), lines_(paragraph()) {
  heading_->setFont(scaledFont(font(), 1, true));
  lines_->setObjectName("verdict");
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins(10, 8, 10, 8);
  box->addWidget(heading_);
  box->addWidget(lines_);
  box->addStretch();
  follow(document, &Document::planChanged);
  follow(document.exports(), &Exports::modelWritten);
  follow(document.jobs(), &Jobs::started, &Jobs::ended);
}

void VerdictPane::refresh() {
  const auto& exported = document_.exports().last().value;
  const bool stale = !document_.exports().isLastCurrent();
  setStale(heading_, stale);
  setStale(lines_, stale);
  if (document_.jobs().isRunning(JobKind::Export)) {
    setStale(heading_, false);
    heading_->setText("Exporting and verifying…");
    lines_->setText("The file is written beside its destination, run there, and then put in its place.");
    return;
  }
  if (!exported) {
    heading_->setText("Nothing has been exported yet");
    lines_->setText(
        "Export reopens the written file and runs it. Its true size, error and speed then appear here.");
    return;
  }
  const Verdict& verdict = *exported;
  const QString outcome = !verdict.passed() ? " failed verification"
                          : verdict.quality() && verdict.quality()->ruined()
                              ? " is as previewed, but far from the float model"
                          : verdict.notRun.empty() ? " is verified"
                                                   : " was not run";
  heading_->setText(
      (exported->files.empty() ? "The export" : shown(exported->files.front().filename().string())) +
      outcome + (stale ? " (an earlier plan)" : ""));
  QStringList lines;
  appendWarnings(lines, verdict.failures);
  for (const std::string& line : describe(verdict)) lines << shown(line);
  appendWarnings(lines, verdict.warnings);
  lines_->setText(lines.join('\n'));
}

}  // namespace quantscope

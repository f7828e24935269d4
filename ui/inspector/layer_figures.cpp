#include "ui/inspector/layer_figures.h"

#include <QBoxLayout>
#include <QPushButton>
#include <QTreeWidget>

#include "core/backend/backend.h"
#include "core/base/units.h"
#include "core/plan/target.h"
#include "ui/document/edits.h"
#include "ui/document/focus.h"
#include "ui/document/reviews.h"
#include "ui/document/studies.h"
#include "ui/tree/columns.h"
#include "ui/widgets/figure_table.h"
#include "ui/widgets/glossary.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

QString number(double value) {
  return shown(formatNumber(value));
}

std::vector<Fact> errorFacts(const Document& document, size_t layer) {
  const auto fact = [&](const QString& name, Column column, const QString& rest = {}) {
    const Cell cell = cellOf(document, column, {&layer, 1});
    const QString text = cell.number && std::isfinite(*cell.number) ? cell.text + rest : cell.text;
    return Fact{name, cell.number ? text : "not measured", infoOf(column).meaning,
                cell.stale || !cell.number};
  };
  const bool alone = document.studies().sensitivityMode() == SensitivityMode::Alone;
  return {fact("Weight SQNR", Column::WeightError), fact("Layer output SQNR", Column::LayerError),
          fact("Model's " + shown(inSentence(*steadyFigure(document).metric)), Column::Sensitivity,
               alone ? " with this layer alone" : " with this layer spared")};
}

QStringList warningsAbout(const Document& document, size_t layer) {
  QStringList warnings;
  if (const LayerEstimate* estimate = document.measurements().currentEstimate(layer))
    warnings << shown(joined(estimate->notes)) << shown(estimate->offIntegerPath);
  if (const LayerReview* review = document.reviews().of(layer)) warnings << shown(review->diagnosis);
  warnings.removeAll(QString());
  warnings.removeAll(shown(document.model().layers[layer].reason));
  warnings.removeDuplicates();
  return warnings;
}

std::vector<Fact> statisticsFacts(const Statistics& statistics) {
  std::vector<Fact> facts{
      {"Minimum", number(statistics.min), "The least finite value as stored."},
      {"Maximum", number(statistics.max), "The greatest finite value as stored."},
      {"Mean", number(statistics.mean), "The mean of the finite values."},
      {"Deviation", number(statistics.standardDeviation), "The standard deviation, dividing by n."},
      {"Outliers", shown(formatPercent(statistics.outlierRatio)), glossary::kOutliers},
      {"Sparsity", shown(formatPercent(statistics.sparsity)), glossary::kSparsity},
      {"Kurtosis", number(statistics.kurtosis), glossary::kKurtosis},
      {"Channel spread", number(statistics.channelSpread()) + "×", glossary::kChannelSpread},
      {"NaN, Inf", QString("%1, %2").arg(statistics.nanCount).arg(statistics.infinityCount),
       "How many values are not finite. The other statistics leave them out."},
      {"Dead channels",
       QString("%1 of %2").arg(statistics.deadChannels()).arg(statistics.channelRanges.size()),
       "Channels that are zero throughout."}};
  return facts;
}

void appendErrorFacts(std::vector<Fact>& facts, const Document& document, size_t layer) {
  const auto& whole = document.measurements().estimate().value;
  if (!whole || !document.model().layers[layer].quantizable) return;
  const LayerEstimate& estimate = whole->layers[layer];
  const auto& detail = document.focus().detail().value;
  const bool stale = document.measurements().currentEstimate(layer) == nullptr;
  facts.insert(
      facts.end(),
      {{"Step", estimate.step > 0 ? number(estimate.step) : "–", glossary::kStep, stale},
       {"Error bound", estimate.step > 0 ? number(estimate.errorBound) : "–", glossary::kErrorBound, stale},
       {"Max error", number(estimate.error.maximum), glossary::kMaximumError, stale},
       {"Clipped", detail ? shown(formatPercent(detail->clippedShare)) : "–", glossary::kClipped, stale},
       {"MSE", number(estimate.error.mse()), glossary::kMse, stale},
       {"MAE", number(estimate.error.mae()), glossary::kMae, stale},
       {"SQNR", shown(formatDecibels(estimate.error.sqnrDb())), glossary::kWeightError, stale},
       {"Cosine", QString::number(estimate.error.cosine(), 'f', 6), glossary::kCosine, stale}});
}

QVBoxLayout* pageLayout(QWidget* page) {
  auto* box = new QVBoxLayout(page);
  box->setContentsMargins(0, 2, 0, 2);
  box->setSpacing(3);
  return box;
}

}  // namespace

LayerSummary::LayerSummary(Document& document)
    : document_(document),
      errors_(new FactGrid(1)),
      warnings_(paragraph()),
      suggestion_(paragraph()),
      apply_(new QPushButton("Apply")),
      reason_(paragraph()) {
  suggestion_->setFont(scaledFont(font(), 1, true));
  apply_->setToolTip("Gives each selected layer its own suggestion. Key: S");
  connect(apply_, &QPushButton::clicked, this,
          [this] { applySuggestions(document_, document_.focus().selection()); });
  auto* heading = new QHBoxLayout;
  heading->addWidget(suggestion_, 1);
  heading->addWidget(apply_);
  QVBoxLayout* box = pageLayout(this);
  box->addWidget(errors_);
  box->addWidget(warnings_);
  box->addLayout(heading);
  box->addWidget(reason_);
  box->addStretch();
  follow(document, &Document::planChanged);
  follow(document.focus(), &Focus::selectionChanged);
  follow(document.measurements(), &Measurements::layersChanged);
  follow(document.reviews(), &Reviews::changed);
  follow(document.studies(), &Studies::sensitivityChanged);
}

void LayerSummary::refresh() {
  const std::optional<size_t> layer = document_.focus().layer();
  const bool quantizable = layer && document_.model().layers[*layer].quantizable;
  errors_->setFacts(quantizable ? errorFacts(document_, *layer) : std::vector<Fact>());
  const QStringList warnings = layer ? warningsAbout(document_, *layer) : QStringList();
  warnings_->setText("⚠ " + warnings.join("\n⚠ "));
  warnings_->setVisible(!warnings.isEmpty());
  apply_->setVisible(quantizable);
  if (quantizable) {
    showSuggestion(*layer);
  } else {
    suggestion_->setText(layer ? "Never quantized" : "");
    reason_->setText(layer ? shown(document_.model().layers[*layer].reason) : "");
  }
}

void LayerSummary::showSuggestion(size_t layer) {
  const Suggestion* suggestion = document_.reviews().suggestionFor(layer);
  const Scheme current = document_.plan().schemeOf(document_.model().layers[layer]);
  suggestion_->setText(suggestion ? "Suggested: " + shown(describe(*suggestion)) : "Reading the weights…");
  reason_->setText(suggestion ? shown(suggestion->reason) : "");
  apply_->setEnabled(suggestion &&
                     (document_.focus().selection().size() > 1 || suggestion->scheme != current));
}

LayerStatistics::LayerStatistics(Document& document) : document_(document), facts_(new FactGrid(2)) {
  QVBoxLayout* box = pageLayout(this);
  box->addWidget(facts_);
  box->addStretch();
  follow(document, &Document::planChanged);
  follow(document.focus(), &Focus::selectionChanged, &Focus::detailChanged);
  follow(document.measurements(), &Measurements::layersChanged);
  follow(document.reviews(), &Reviews::changed);
}

void LayerStatistics::refresh() {
  const std::optional<size_t> layer = document_.focus().layer();
  const LayerReview* review = layer ? document_.reviews().of(*layer) : nullptr;
  std::vector<Fact> facts;
  if (review) {
    facts = statisticsFacts(review->statistics);
    appendErrorFacts(facts, document_, *layer);
    for (size_t index = 0; index < kPercentileRanks.size(); ++index) {
      facts.push_back({QString("p%1").arg(kPercentileRanks.at(index)),
                       number(review->statistics.percentiles.at(index)),
                       "Percentile p is the sorted value at index ⌊p(n − 1)/100⌋."});
    }
  }
  facts_->setFacts(facts);
}

FormatTrials::FormatTrials(Document& document)
    : document_(document),
      table_(figureTable({{"Format", "Click a row to give the selected layers that format."},
                          {"Size", glossary::kLayerSize},
                          {"Plain SQNR",
                           "The SQNR of the stored weights, rounded to nearest. The plan's own figure "
                           "differs where it folds, equalizes or uses GPTQ."},
                          {"Max error", glossary::kMaximumError}})) {
  table_->setObjectName("formats");
  table_->setMinimumHeight(14 * fontMetrics().height());
  table_->viewport()->setCursor(Qt::PointingHandCursor);
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->addWidget(table_);
  const auto choose = [this](const QTreeWidgetItem* item) {
    if (!item->isDisabled())
      setFormat(document_, document_.focus().selection(), parseFormat(item->text(0).toStdString()));
  };
  connect(table_, &QTreeWidget::itemClicked, this, choose);
  connect(table_, &QTreeWidget::itemActivated, this, choose);
  follow(document, &Document::planChanged);
  follow(document.focus(), &Focus::selectionChanged, &Focus::formatsChanged);
}

void FormatTrials::refresh() {
  const Measured<std::vector<FormatTrial>>& trials = document_.focus().formats();
  if (!trials.value) {
    fillTable(table_, {}, false);
    return;
  }
  const Layer& layer = document_.model().layers[*document_.focus().layer()];
  std::vector<QStringList> rows;
  for (const FormatTrial& trial : *trials.value) {
    rows.push_back({shown(nameOf(trial.scheme.format)), shown(formatBytes(trial.bytes)),
                    shown(formatDecibels(trial.error.sqnrDb())), number(trial.error.maximum)});
  }
  fillTable(table_, rows, !trials.holdsFor(layer, document_.plan()));
  for (int row = 0; row < table_->topLevelItemCount(); ++row) {
    const FormatTrial& trial = (*trials.value)[row];
    QTreeWidgetItem* item = table_->topLevelItem(row);
    item->setDisabled(!trial.allowed);
    item->setToolTip(
        0, asTooltip(shown(trial.allowed ? infoOf(trial.scheme.format).description
                                         : backendOf(findTarget(document_.plan().target)).limits.reason)));
    if (trial.scheme.format == document_.plan().schemeOf(layer).format) table_->setCurrentItem(item);
  }
}

}  // namespace quantscope

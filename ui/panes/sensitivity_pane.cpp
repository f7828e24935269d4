#include "ui/panes/sensitivity_pane.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QPushButton>
#include <algorithm>
#include <cmath>

#include "core/base/units.h"
#include "core/export/verdict.h"
#include "ui/document/focus.h"
#include "ui/document/studies.h"
#include "ui/plots/plot.h"
#include "ui/widgets/glossary.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

constexpr double kStubDb = 3;  // so that the least harmful layer has a bar to click

enum Bars : size_t { kCurrentBar, kStale, kSelected };

QString describe(const Layer& layer, const LayerSensitivity& result, bool alone) {
  std::string text = describe(result.scheme) + "\nModel output with this layer " +
                     (alone ? "alone: " : "spared: ") + formatDecibels(result.outputSqnrDb);
  if (result.weightsSqnrDb) text += "\nIts weights only: " + formatDecibels(*result.weightsSqnrDb);
  if (result.activationsSqnrDb)
    text += "\nIts activations only: " + formatDecibels(*result.activationsSqnrDb);
  return shown(layer.id.name) + "\n" + shownLines(text);
}

}  // namespace

SensitivityPane::SensitivityPane(Document& document)
    : document_(document),
      plot_(new Plot),
      mode_(new QComboBox),
      measure_(new QPushButton("Measure")),
      caption_(paragraph()) {
  plot_->setObjectName("sensitivityPlot");
  mode_->addItems({"Each layer alone", "Each layer spared"});  // in the order of SensitivityMode
  mode_->setToolTip(asTooltip(glossary::kSensitivity));
  measure_->setObjectName("measureSensitivity");
  measure_->setToolTip("Runs the model once for each layer, now and after every edit, until you cancel.");
  caption_->setForegroundRole(QPalette::PlaceholderText);
  const auto measure = [this] {
    document_.studies().followSensitivity(static_cast<SensitivityMode>(mode_->currentIndex()));
  };
  connect(mode_, &QComboBox::activated, this, measure);
  connect(measure_, &QPushButton::clicked, this, measure);
  addBesidePlot(this, plot_, {mode_, measure_, caption_});
  connect(&document, &Document::planChanged, this, &Pane::invalidateLater);
  follow(document, &Document::workspaceChanged);
  const auto followJob = [this](JobKind kind) {
    if (kind == JobKind::Sensitivity || kind == JobKind::Refine) invalidate();
  };
  connect(&document.jobs(), &Jobs::started, this, followJob);
  connect(&document.jobs(), &Jobs::ended, this, followJob);
  follow(document.studies(), &Studies::sensitivityChanged);
  follow(document.focus(), &Focus::selectionChanged);
}

void SensitivityPane::refresh() {
  const Studies& studies = document_.studies();
  const Jobs& jobs = document_.jobs();
  measure_->setEnabled(!jobs.isRunning(JobKind::Sensitivity) &&
                       !studies.wholeSensitivity().isFor(document_.sharedPlan()));
  std::string caption = studies.sensitivityMode() == SensitivityMode::Alone
                            ? "The tallest bar does most harm."
                            : "The tallest bar gains most from staying float.";
  if (const auto& whole = studies.wholeSensitivity().value)
    caption += " Measured on " + countedSamples(whole->sampleCount, whole->synthetic) + ".";
  caption_->setText(shown(caption));
  plot_->setChart(studies.sensitivities().empty() ? emptyChart(emptyMessage()) : chart());
}

QString SensitivityPane::emptyMessage() const {
  const auto& preview = document_.measurements().preview().value;
  if (preview && !preview->notRun.empty()) return "The model cannot be run. The Outputs tab says why.";
  if (document_.jobs().isRunning(JobKind::Sensitivity)) return "Measuring…";
  if (document_.studies().wholeSensitivity().value) return "The plan quantizes no layer.";
  return "Press Measure to find the layers that matter most to the model's output.";
}

Chart SensitivityPane::chart() const {
  const Studies& studies = document_.studies();
  const bool alone = studies.sensitivityMode() == SensitivityMode::Alone;
  Chart chart;
  chart.subject = fromPath(document_.model().path) + (alone ? ":alone" : ":spared");
  chart.xLabel = "Layer, in graph order";
  chart.yLabel = "Output SQNR, dB";
  chart.wholeX = true;
  chart.reversedY = alone;
  chart.series = {{{}, Series::Look::Bars, Ink::Quantized},
                  {{}, Series::Look::FaintBars, Ink::Quantized},
                  {{}, Series::Look::Bars, Ink::Original}};
  chart.barBase = alone ? kRuinedDb : kExactDb;
  const auto results = std::make_shared<std::vector<std::vector<LayerSensitivity>>>(chart.series.size());
  const std::vector<Layer>& layers = document_.model().layers;
  int place = 0;
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    place += layers[layer].quantizable ? 1 : 0;
    const auto found = studies.sensitivities().find(layer);
    if (found == studies.sensitivities().end() || std::isnan(found->second.outputSqnrDb)) continue;
    const double sqnr = std::clamp(found->second.outputSqnrDb, kRuinedDb, kExactDb);
    const Bars bars = !studies.isCurrent(found->second)                                  ? kStale
                      : std::ranges::binary_search(document_.focus().selection(), layer) ? kSelected
                                                                                         : kCurrentBar;
    chart.series[bars].add(place, sqnr);
    (*results)[bars].push_back(found->second);
    chart.barBase =
        alone ? std::max(chart.barBase, sqnr + kStubDb) : std::min(chart.barBase, sqnr - kStubDb / 10);
  }
  // The chart can outlive its model by a turn of the event loop.
  chart.describe = [results, alone,
                    model = std::weak_ptr(document_.workspace()->sharedModel())](ChartPoint point) {
    const LayerSensitivity& result = (*results)[point.series][point.index];
    const auto alive = model.lock();
    return alive ? describe(alive->layers[result.layer], result, alone) : QString();
  };
  chart.click = [this, results](ChartPoint point) {
    document_.focus().reveal({(*results)[point.series][point.index].layer});
  };
  return chart;
}

}  // namespace quantscope

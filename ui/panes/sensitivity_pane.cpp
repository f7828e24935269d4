#include "ui/panes/sensitivity_pane.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QPushButton>
#include <algorithm>
#include <ranges>

#include "core/base/text.h"
#include "core/report/charts.h"
#include "ui/document/focus.h"
#include "ui/document/studies.h"
#include "ui/plots/plot.h"
#include "ui/widgets/glossary.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {

SensitivityPane::SensitivityPane(Document& document)
    : document_(document),
      plot_(new Plot([&document](size_t layer) { document.focus().reveal({layer}); })),
      mode_(new QComboBox),
      measure_(new QPushButton("Measure")),
      caption_(paragraph()) {
  plot_->setObjectName("sensitivityPlot");
  mode_->addItems({"Each layer alone", "Each layer spared"});  // in the order of SensitivityMode
  mode_->setToolTip(asTooltip(glossary::kSensitivity));
  measure_->setObjectName("measureSensitivity");
  measure_->setToolTip("Runs the model once for each layer, now and after every edit, until you cancel.");
  caption_->setForegroundRole(QPalette::PlaceholderText);
  connect(mode_, &QComboBox::activated, this,
          [this](int index) { document_.studies().setSensitivityMode(static_cast<SensitivityMode>(index)); });
  connect(measure_, &QPushButton::clicked, this, [this] { document_.studies().followSensitivity(); });
  addBesidePlot(this, plot_, {mode_, measure_, caption_});
  connect(&document, &Document::planChanged, this, &Pane::invalidateLater);
  follow(document, &Document::workspaceChanged);
  const auto followJob = [this](JobKind kind) {
    if (kind == JobKind::Sensitivity || kind == JobKind::Allot) invalidate();
  };
  connect(&document.jobs(), &Jobs::started, this, followJob);
  connect(&document.jobs(), &Jobs::ended, this, followJob);
  follow(document.studies(), &Studies::sensitivityChanged);
  follow(document.focus(), &Focus::selectionChanged);
}

void SensitivityPane::refresh() {
  const Studies& studies = document_.studies();
  const Jobs& jobs = document_.jobs();
  const Measured<Sensitivity>& whole = studies.wholeSensitivity();
  measure_->setEnabled(!jobs.isRunning(JobKind::Sensitivity) &&
                       (!whole.isFor(document_.sharedPlan()) || whole.value->predictedBy));
  mode_->setCurrentIndex(static_cast<int>(studies.sensitivityMode()));
  std::string caption = studies.sensitivityMode() == SensitivityMode::Alone
                            ? "Layers in graph order. The tallest does most harm."
                            : "Layers in graph order. The tallest gains most from staying float.";
  if (whole.value) {
    caption += (whole.value->predictedBy ? " Predicted from the gradients of " : " Measured on ") +
               countedSamples(whole.value->sampleCount, whole.value->synthetic) + ".";
    if (!whole.value->obstacles.empty())
      caption += " Layers before " + listed(whole.value->obstacles) + " were run instead.";
  }
  caption_->setText(shown(caption));
  if (studies.sensitivities().empty()) {
    plot_->setChart({emptyMessage()});
    return;
  }
  const auto emphasisOf = [&](const LayerSensitivity& result) {
    if (!studies.isCurrent(result)) return Emphasis::Stale;
    return std::ranges::binary_search(document_.focus().selection(), result.layer) ? Emphasis::Selected
                                                                                   : Emphasis::Plain;
  };
  const auto results = std::views::values(studies.sensitivities());
  plot_->setChart(sensitivityChart(document_.model(), std::vector(results.begin(), results.end()),
                                   studies.sensitivityMode(), emphasisOf),
                  fromPath(document_.model().path) + mode_->currentText());
}

std::string SensitivityPane::emptyMessage() const {
  const auto& preview = document_.measurements().preview().value;
  if (preview && !preview->notRun.empty()) return "The model cannot be run. The Result tab says why.";
  if (document_.jobs().isRunning(JobKind::Sensitivity)) return "Measuring…";
  if (document_.jobs().isRunning(JobKind::Allot)) return "Computing gradients…";
  if (document_.studies().wholeSensitivity().value) return "The plan quantizes no layer.";
  return "Press Measure to find the layers that matter most to the model's output.";
}

}  // namespace quantscope

#include "ui/inspector/layer_plots.h"

#include <QBoxLayout>
#include <QTabBar>
#include <QToolButton>
#include <utility>

#include "core/report/charts.h"
#include "ui/document/focus.h"
#include "ui/plots/plot.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

enum Tab { kDistribution, kError, kChannels, kInputs };

}  // namespace

LayerPlots::LayerPlots(Document& document) : document_(document), tabs_(new QTabBar), plot_(new Plot) {
  plot_->setObjectName("layerPlot");
  tabs_->setObjectName("layerPlots");
  tabs_->setDocumentMode(true);
  tabs_->setDrawBase(false);
  tabs_->setExpanding(false);
  for (const auto& [title, meaning] :
       {std::pair{"Distribution", "The weights before and after quantization, and where the grid clips."},
        {"Error", "How far each quantized weight lies from its original."},
        {"Channels", "Each channel's least and greatest weight. Uneven channels need their own scales."},
        {"Inputs", "What the layer's input held over the calibration samples."}}) {
    tabs_->setTabToolTip(tabs_->addTab(title), meaning);
  }
  auto* logScale = new QToolButton;
  logScale->setDefaultAction(plot_->logScale());
  logScale->setAutoRaise(true);
  auto* bar = new QHBoxLayout;
  bar->addWidget(tabs_, 1);
  bar->addWidget(logScale);
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->setSpacing(0);
  box->addLayout(bar);
  box->addWidget(plot_, 1);
  connect(tabs_, &QTabBar::currentChanged, this, [this, otherScale = true](int tab) mutable {
    // Inputs have their own scale, at first logarithmic: the zeros after a ReLU dwarf all else.
    if (std::exchange(onInputs_, tab == kInputs) != (tab == kInputs))
      plot_->logScale()->setChecked(std::exchange(otherScale, plot_->logScale()->isChecked()));
    document_.focus().wantInput(onInputs_);
  });
  follow(*tabs_, &QTabBar::currentChanged);
  connect(&document, &Document::planChanged, this, &Pane::invalidateLater);
  follow(document, &Document::workspaceChanged);
  follow(document.focus(), &Focus::selectionChanged, &Focus::detailChanged);
}

void LayerPlots::refresh() {
  const std::optional<size_t> layer = document_.focus().layer();
  if (!layer) {
    plot_->setChart({});
    return;
  }
  const Focus& focus = document_.focus();
  const bool current = onInputs_
                           ? focus.input().isFor(document_.sharedPlan())
                           : focus.detail().holdsFor(document_.model().layers[*layer], document_.plan());
  plot_->setChart(onInputs_ ? inputsChart() : weightsChart(*layer),
                  fromPath(document_.model().path) + QString(":%1:%2").arg(*layer).arg(tabs_->currentIndex()),
                  !current);
}

Chart LayerPlots::weightsChart(size_t layer) const {
  const Measured<LayerDetail>& detail = document_.focus().detail();
  if (!detail.value) return {};
  const auto& estimate = document_.measurements().estimate().value;
  if (tabs_->currentIndex() == kDistribution) return distributionChart(*detail.value);
  if (tabs_->currentIndex() == kChannels) return channelChart(*detail.value);
  return errorChart(*detail.value, estimate ? estimate->layers[layer].errorBound : 0);
}

Chart LayerPlots::inputsChart() const {
  const Measured<LayerInput>& input = document_.focus().input();
  if (!input.value) return {"Running the samples…"};
  if (input.value->activations) return inputChart(*input.value->activations, input.value->clip);
  return {
      "Inputs are not recorded for embeddings, kept tensors,\nnested graphs, or a model that cannot be run."};
}

}  // namespace quantscope

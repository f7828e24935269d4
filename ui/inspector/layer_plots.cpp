#include "ui/inspector/layer_plots.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QToolButton>
#include <utility>

#include "core/report/charts.h"
#include "ui/document/focus.h"
#include "ui/plots/plot.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

enum PlotKind : int { kDistribution, kError, kChannels, kInputs };

}  // namespace

LayerPlots::LayerPlots(Document& document) : document_(document), shown_(new QComboBox), plot_(new Plot) {
  plot_->setObjectName("layerPlot");
  plot_->setMinimumHeight(9 * fontMetrics().height());
  shown_->setAccessibleName("Plot");
  for (const auto& [title, meaning] :
       {std::pair{"Distribution", "The weights before and after quantization, and where the grid clips."},
        {"Error", "How far each quantized weight lies from its original."},
        {"Channels", "Each channel's least and greatest weight. Uneven channels need their own scales."},
        {"Inputs", "What the layer's input held over the calibration samples."}}) {
    shown_->addItem(title);
    shown_->setItemData(shown_->count() - 1, meaning, Qt::ToolTipRole);
  }
  auto* logScale = new QToolButton;
  logScale->setDefaultAction(plot_->logScale());
  logScale->setAutoRaise(true);
  auto* bar = new QHBoxLayout;
  bar->addWidget(shown_);
  bar->addStretch();
  bar->addWidget(logScale);
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->setSpacing(0);
  box->addLayout(bar);
  box->addWidget(plot_, 1);
  connect(shown_, &QComboBox::currentIndexChanged, this, [this, otherScale = true](int tab) mutable {
    // Inputs have their own scale, at first logarithmic: the zeros after a ReLU dwarf all else.
    if (std::exchange(onInputs_, tab == kInputs) != (tab == kInputs))
      plot_->logScale()->setChecked(std::exchange(otherScale, plot_->logScale()->isChecked()));
    document_.focus().wantInput(onInputs_);
  });
  follow(*shown_, &QComboBox::currentIndexChanged);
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
  plot_->setChart(
      onInputs_ ? inputsChart() : weightsChart(*layer),
      fromPath(document_.model().path) + QString(":%1:%2").arg(*layer).arg(shown_->currentIndex()), !current);
}

Chart LayerPlots::weightsChart(size_t layer) const {
  const Measured<LayerDetail>& detail = document_.focus().detail();
  if (!detail.value) return {};
  const auto& estimate = document_.measurements().estimate().value;
  if (shown_->currentIndex() == kDistribution) return distributionChart(*detail.value);
  if (shown_->currentIndex() == kChannels) return channelChart(*detail.value);
  return errorChart(*detail.value, estimate ? estimate->layers[layer].errorBound : 0);
}

Chart LayerPlots::inputsChart() const {
  const Measured<LayerInput>& input = document_.focus().input();
  if (!input.value) return {"Running the samples…"};
  if (input.value->activations) return inputChart(*input.value->activations, input.value->clip);
  return {"Inputs are not recorded for embeddings, biases,\nnested graphs, or a model that cannot be run."};
}

}  // namespace quantscope

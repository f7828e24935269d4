#include "ui/panes/path_pane.h"

#include <QPushButton>

#include "core/report/charts.h"
#include "ui/document/diagnoses.h"
#include "ui/document/focus.h"
#include "ui/plots/plot.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {

PathPane::PathPane(Document& document)
    : document_(document),
      plot_(new Plot([this](size_t point) { select(point); })),
      caption_(paragraph()),
      allSamples_(new QPushButton("All samples")) {
  plot_->setObjectName("pathPlot");
  caption_->setObjectName("pathCaption");
  caption_->setForegroundRole(QPalette::PlaceholderText);
  connect(allSamples_, &QPushButton::clicked, this, [this] { document_.diagnoses().traceSample({}); });
  addBesidePlot(this, plot_, {caption_, allSamples_});
  connect(&document, &Document::planChanged, this, &Pane::invalidateLater);
  follow(document, &Document::workspaceChanged);
  follow(document.diagnoses(), &Diagnoses::pathChanged, &Diagnoses::fileChanged);
  follow(document.focus(), &Focus::selectionChanged);
  connect(&document.jobs(), &Jobs::ended, this, [this](JobKind kind) {
    if (kind == JobKind::Refine) invalidate();
  });
}

void PathPane::setShown(bool shown) {
  document_.diagnoses().want(JobKind::Path, this, shown);
}

void PathPane::select(size_t point) {
  const auto& path = document_.diagnoses().path().value;
  if (!path || point >= path->points.size() || !path->points[point].layer) return;
  document_.focus().reveal({*path->points[point].layer});
}

void PathPane::refresh() {
  const Measured<ErrorPath>& path = document_.diagnoses().path();
  allSamples_->setVisible(path.value && path.value->sample);
  if (!path.value) {
    const auto& preview = document_.measurements().preview().value;
    caption_->clear();
    plot_->setChart({preview && !preview->notRun.empty() ? "The model cannot be run. The Result tab says why."
                                                         : "Measuring…"});
    return;
  }
  const ComparedFile* file = document_.diagnoses().compared();
  const auto& own = document_.measurements().layerOutputs().value;
  const Model& model = document_.model();
  plot_->setChart(
      errorPathChart(model, *path.value, own && !file ? *own : LayerOutputs(), document_.focus().selection()),
      fromPath(model.path), !path.isFor(document_.sharedPlan()));
  caption_->setText(shown((file ? "The SQNR in " + file->model->path.filename().string() : "The SQNR") +
                          ", from the inputs to the outputs. " + explainErrorPath(model, *path.value)));
}

}  // namespace quantscope

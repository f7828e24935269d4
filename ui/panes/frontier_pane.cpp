#include "ui/panes/frontier_pane.h"

#include <QAction>
#include <QPushButton>
#include <algorithm>

#include "core/report/charts.h"
#include "ui/plots/plot.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {

FrontierPane::FrontierPane(Document& document, QAction* tune)
    : document_(document), plot_(new Plot([this](size_t point) { apply(point); })) {
  plot_->setObjectName("frontierPlot");
  auto* button = new QPushButton("Tune…");
  connect(button, &QPushButton::clicked, tune, &QAction::trigger);
  QLabel* caption =
      paragraph("Up and to the left is better. Click a point to apply its plan. Tune adds searched plans.");
  caption->setForegroundRole(QPalette::PlaceholderText);
  addBesidePlot(this, plot_, {button, caption});
  connect(&document, &Document::planChanged, this, &Pane::invalidateLater);
  follow(document, &Document::workspaceChanged);
  follow(document.measurements(), &Measurements::outputsChanged);
  follow(document.studies(), &Studies::frontierChanged);
}

void FrontierPane::showEvent(QShowEvent* event) {
  Pane::showEvent(event);
  document_.studies().wantUniformPlans(true);
}

void FrontierPane::hideEvent(QHideEvent* /*event*/) {
  document_.studies().wantUniformPlans(false);
}

void FrontierPane::refresh() {
  points_ = document_.studies().frontier();
  plot_->setChart(chart(), document_.isOpen() ? fromPath(document_.model().path) : QString());
}

void FrontierPane::apply(size_t point) {
  if (point < points_.size()) document_.studies().apply(*points_[point]);
}

Chart FrontierPane::chart() const {
  const Measured<Estimate>& estimate = document_.measurements().estimate();
  const Measured<Preview>& preview = document_.measurements().preview();
  if (!estimate.value || !preview.value) return {};
  if (!preview.value->notRun.empty()) return {"The model cannot be run. The Outputs tab says why."};
  std::vector<const FrontierPoint*> points(points_.size());
  std::ranges::transform(points_, points.begin(), [](const SharedPoint& point) { return point.get(); });
  Chart chart = frontierChart(points, currentPoint(*estimate.value, &preview.value->quality));
  if (!preview.isFor(document_.sharedPlan())) chart.series.back().ink = Ink::Faint;
  chart.describe = [describe = chart.describe, count = points.size()](size_t point) {
    return describe(point) + (point < count ? "\nClick to apply this plan." : "");
  };
  return chart;
}

}  // namespace quantscope

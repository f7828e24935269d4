#include "ui/panes/frontier_pane.h"

#include <QAbstractItemView>
#include <QAction>
#include <QComboBox>
#include <QPushButton>
#include <algorithm>

#include "core/report/charts.h"
#include "ui/plots/plot.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {

FrontierPane::FrontierPane(Document& document, QAction* tune)
    : document_(document),
      plot_(new Plot([this](size_t point) { apply(point); })),
      across_(new QComboBox),
      up_(new QComboBox) {
  plot_->setObjectName("frontierPlot");
  auto* button = new QPushButton("Tune…");
  connect(button, &QPushButton::clicked, tune, &QAction::trigger);
  across_->setAccessibleName("Across");
  across_->addItems({"against size", "against latency"});
  up_->setAccessibleName("Up");
  connect(across_, &QComboBox::activated, this,
          [this](int index) { document_.studies().wantUniformPlans(true, index > 0); });
  follow(*across_, &QComboBox::activated);
  follow(*up_, &QComboBox::activated);
  QLabel* caption = paragraph("Up and to the left is better. Click a point to apply its plan.");
  caption->setForegroundRole(QPalette::PlaceholderText);
  addBesidePlot(this, plot_, {up_, across_, button, caption});
  connect(&document, &Document::planChanged, this, &Pane::invalidateLater);
  follow(document, &Document::workspaceChanged);
  follow(document.measurements(), &Measurements::outputsChanged);
  follow(document.studies(), &Studies::frontierChanged);
}

void FrontierPane::setShown(bool shown) {
  document_.studies().wantUniformPlans(shown, across_->currentIndex() > 0);
}

void FrontierPane::refresh() {
  points_ = document_.studies().frontier();
  std::ranges::copy(document_.studies().ownPlans(), std::back_inserter(points_));
  offerMetrics();
  plot_->setChart(chart(), document_.isOpen() ? fromPath(document_.model().path) + across_->currentText() +
                                                    up_->currentText()
                                              : QString());
}

void FrontierPane::offerMetrics() {
  const auto& preview = document_.measurements().preview().value;
  if (!preview || up_->view()->isVisible()) return;
  const QVariant chosen = up_->currentData();
  up_->clear();
  up_->addItem("The headline");
  for (const MetricValue& figure : preview->quality.figures)
    up_->addItem(shown(figure.metric->title), shown(figure.metric->name));
  up_->setCurrentIndex(std::max(0, up_->findData(chosen)));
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
  FrontierPoint current = currentPoint(*estimate.value, &preview.value->quality);
  if (const auto& latency = document_.measurements().latency().value; latency && *latency)
    current.figures.push_back((*latency)->ratio);
  const std::string metric = up_->currentData().toString().toStdString();
  Chart chart = frontierChart(points, current,
                              {across_->currentIndex() > 0 ? &kLatency : &kMegabytes,
                               metric.empty() ? nullptr : &findMetric(metric)});
  if (!estimate.isFor(document_.sharedPlan()) || !preview.isFor(document_.sharedPlan()))
    chart.series.back().ink = Ink::Faint;
  chart.describe = [describe = chart.describe, count = points.size()](size_t point) {
    return describe(point) + (point < count ? "\nClick to apply this plan." : "");
  };
  return chart;
}

}  // namespace quantscope

#include "ui/panes/frontier_pane.h"

#include <QAction>
#include <QPushButton>
#include <algorithm>
#include <cmath>

#include "core/base/units.h"
#include "ui/document/studies.h"
#include "ui/plots/plot.h"
#include "ui/widgets/labels.h"
#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

// A click finds the first of two points that coincide, so the current plan comes last.
enum PointKind : size_t { kSearched, kEstimated, kUniform, kCurrent };

PointKind kindOf(const FrontierPoint& point) {
  if (point.origin == FrontierPoint::Origin::Uniform) return kUniform;
  return point.measured ? kSearched : kEstimated;
}

QString describe(const FrontierPoint& point, PointKind kind) {
  std::string text = formatBytes(point.bytes) + ", " + formatDecibels(point.sqnrDb);
  if (kind == kSearched) text += " on the calibration samples";
  if (kind == kEstimated) text += ", predicted from single layers";
  return shown(point.label) + "\n" + shown(text) + (kind == kCurrent ? "" : "\nClick to apply this plan.");
}

Chart frontierChart(Document& document) {
  const Measured<Estimate>& estimate = document.measurements().estimate();
  const Measured<Preview>& preview = document.measurements().preview();
  if (!estimate.value || !preview.value) return {};
  if (!preview.value->notRun.empty()) return emptyChart("The model cannot be run. The Outputs tab says why.");
  const bool inMegabytes = document.model().fileBytes >= 4'000'000;
  Chart chart;
  chart.subject = fromPath(document.model().path);
  chart.xLabel = inMegabytes ? "File size, MB" : "File size, kB";
  chart.yLabel = "Output SQNR, dB";
  chart.logAxis = Chart::LogAxis::X;
  chart.series = {
      {"Searched", Series::Look::Dots, Ink::Original},
      {"Estimated", Series::Look::HollowDots, Ink::Original},
      {"Uniform", Series::Look::Squares, Ink::Faint},
      {"This plan", Series::Look::Diamond, preview.isFor(document.sharedPlan()) ? Ink::Error : Ink::Faint}};
  std::vector<std::vector<SharedPoint>> points(chart.series.size());
  const auto place = [&](const SharedPoint& point, PointKind kind) {
    if (std::isnan(point->sqnrDb)) return;
    chart.series[kind].add(static_cast<double>(point->bytes) / (inMegabytes ? 1e6 : 1e3),
                           std::clamp(point->sqnrDb, kRuinedDb, kExactDb));
    chart.series[kind].labels.push_back(kind == kUniform ? shown(point->label) : QString());
    points[kind].push_back(point);
  };
  for (const SharedPoint& point : document.studies().frontier()) place(point, kindOf(*point));
  place(std::make_shared<const FrontierPoint>(FrontierPoint{.label = "This plan",
                                                            .bytes = estimate.value->fileBytes,
                                                            .sqnrDb = preview.value->quality.sqnrDb()}),
        kCurrent);
  chart.describe = [points](ChartPoint at) {
    return describe(*points[at.series][at.index], static_cast<PointKind>(at.series));
  };
  chart.click = [points, &document](ChartPoint at) {
    if (at.series != kCurrent) document.studies().apply(*points[at.series][at.index]);
  };
  return chart;
}

}  // namespace

FrontierPane::FrontierPane(Document& document, QAction* tune) : document_(document), plot_(new Plot) {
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
  plot_->setChart(frontierChart(document_));
}

}  // namespace quantscope

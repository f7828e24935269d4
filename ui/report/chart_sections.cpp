#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/units.h"
#include "core/report/charts.h"
#include "ui/report/chart.h"
#include "ui/report/sections.h"
#include "ui/widgets/plain_text.h"

namespace quantscope::pdf {
namespace {

constexpr double kLayerChartHeight = 1400;
constexpr double kPlanChartHeight = 1800;
constexpr double kHistogramHeight = 1550;

// Layers are numbered from 1, as in the layer table.
std::vector<LayerRow> weightRows(const Report& report) {
  std::vector<LayerRow> rows = report.rows();
  std::erase_if(rows, [](const LayerRow& row) { return !row.isWeight(); });
  return rows;
}

void addPlanChart(Pages& pages, const std::vector<FrontierPoint>& plans, const FrontierPoint* current) {
  std::vector<const FrontierPoint*> points(plans.size());
  std::ranges::transform(plans, points.begin(), [](const FrontierPoint& point) { return &point; });
  addChart(pages, kPlanChartHeight, frontierChart(points, current));
}

void drawHighlight(QPainter& painter, const QRectF& area, const LayerRow& row, const std::string& name,
                   const LayerDetail& detail) {
  std::string figures = fmt::format("{}: weights {}", nameOf(row.estimate->scheme.format),
                                    formatDecibels(row.estimate->error.sqnrDb()));
  if (row.output && !row.isUnreached()) figures += ", layer output " + formatDecibels(row.output->sqnrDb());
  if (detail.clippedShare >= 0.0005) figures += ", " + formatPercent(detail.clippedShare) + " clipped";
  const QRectF title(area.left(), area.top(), area.width(), kBodyBold.lineHeight());
  kBodyBold.draw(painter, title, kBodyBold.elided(shown(name), area.width()));
  kSmallMuted.draw(painter, title.translated(0, title.height()),
                   kSmallMuted.elided(shown(figures), area.width()));
  drawChart(painter, area.adjusted(0, 2.2 * title.height(), 0, -60), distributionChart(detail));
}

}  // namespace

void addLayerCharts(Pages& pages, const Report& report) {
  const std::vector<LayerRow> rows = weightRows(report);
  if (rows.empty()) return;
  pages.heading("Size and error by layer",
                "Tall bars are where the bytes are, and low marks are where the precision goes. A layer that "
                "loses nothing has no mark.",
                2 * kLayerChartHeight);
  addChart(pages, kLayerChartHeight, layerSizeChart(rows));
  pages.space(100);
  addChart(pages, kLayerChartHeight, layerErrorChart(rows));
}

void addUniformPlans(Pages& pages, const Report& report) {
  if (report.findings.uniformPlans.empty() || weightRows(report).empty()) return;
  const FrontierPoint plan = currentPoint(report.estimate, report.quality());
  const bool measured = !plan.figures.empty();
  pages.heading(report.plan.kept.empty() ? "This plan beside uniform schemes"
                                         : "This plan beside uniform and kept ones",
                measured ? "A uniform plan gives every layer's weights one format and leaves activations in "
                           "float. Up and to the left is better."
                         : "The other plans give every layer's weights one format. The model was not run, so "
                           "only sizes compare.",
                measured ? kPlanChartHeight : 600);
  if (measured) addPlanChart(pages, report.findings.uniformPlans, &plan);
  pages.space(100);
  std::vector<FrontierPoint> points = report.findings.uniformPlans;
  points.insert(points.begin(), plan);
  addTable(pages, frontierTable(*report.model, points), kBody, 0);
}

void addFrontier(Pages& pages, const Report& report) {
  const std::vector<FrontierPoint>& points = report.findings.frontier;
  const auto searched = std::ranges::find_if(points, [&](const FrontierPoint& point) {
    return point.measured && point.plan.layers == report.plan.layers &&
           point.plan.defaults == report.plan.defaults;
  });
  if (std::ranges::none_of(
          points, [](const FrontierPoint& point) { return point.measured && !point.figures.empty(); }))
    return;
  pages.heading("What the search found",
                "Size against quality for the plans that the search tried, on the calibration samples. The "
                "line joins the best that were measured.",
                kPlanChartHeight);
  // The report's own figures are from other samples, and have no place here.
  addPlanChart(pages, points, searched == points.end() ? nullptr : &*searched);
}

void addSensitivity(Pages& pages, const Report& report) {
  constexpr size_t kListed = 15;
  const std::optional<Sensitivity>& sensitivity = report.findings.sensitivity;
  if (!sensitivity || sensitivity->layers.empty()) return;
  FigureTable table = sensitivityTable(*report.model, *sensitivity, report.reviews);
  std::string introduction =
      explainSensitivity(*sensitivity) + " Bars are in graph order, and the tallest matters most.";
  if (table.rowCount() > kListed) {
    introduction += fmt::format(" The table lists the {} that matter most.", kListed);
    for (FigureTable::Column& column : table.columns) column.cells.resize(kListed);
  }
  pages.heading("Sensitivity", introduction, kLayerChartHeight);
  addChart(pages, kLayerChartHeight, sensitivityChart(*report.model, sensitivity->layers, sensitivity->mode));
  pages.space(100);
  addTable(pages, table);
}

void addHistograms(Pages& pages, const Report& report) {
  if (report.highlights.empty()) return;
  pages.heading("The layers " + report.highlightBasis,
                "Their weights before and after quantization, the worst layer first. Heights are counts, on "
                "a logarithmic scale.",
                kHistogramHeight);
  const std::vector<LayerRow> rows = report.rows();
  for (size_t first = 0; first < report.highlights.size(); first += 2) {
    pages.place(kHistogramHeight, [&report, rows, first](QPainter& painter, const QRectF& area) {
      QRectF half(area.left(), area.top() + 40, area.width() / 2 - 60, area.height() - 40);
      for (size_t i = first; i < std::min(first + 2, report.highlights.size()); ++i) {
        const auto row = rows.begin() + report.highlights[i].layer;
        const int64_t number = std::ranges::count_if(rows.begin(), row + 1, &LayerRow::isWeight);
        const std::string name =
            fmt::format("#{}  {}", number, qualifiedName(*report.model, report.highlights[i].layer));
        drawHighlight(painter, half, *row, name, report.highlights[i].detail);
        half.moveRight(area.right());
      }
    });
  }
}

}  // namespace quantscope::pdf

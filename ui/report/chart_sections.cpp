#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/units.h"
#include "ui/report/chart.h"
#include "ui/report/sections.h"
#include "ui/widgets/plain_text.h"

namespace quantscope::pdf {
namespace {

constexpr double kLayerChartHeight = 1400;
constexpr double kPlanChartHeight = 1800;
constexpr double kHistogramHeight = 1550;
constexpr double kNotMeasured = std::numeric_limits<double>::quiet_NaN();

const Series kThisPlan{"This plan", kOrange, Mark::Diamond};
const Series kUniform{"One format for all layers", kMuted, Mark::Dot};
const Series kSearched{"Searched, measured", kBlue, Mark::Dot};
const Series kEstimated{"Searched, estimated", kBlue, Mark::Ring};

// Layers are numbered from 1, as in the layer table.
std::vector<LayerRow> weightRows(const Report& report) {
  std::vector<LayerRow> rows = report.rows();
  std::erase_if(rows, [](const LayerRow& row) { return !row.isWeight(); });
  return rows;
}

Axis layerAxis(size_t count) {
  Axis axis = exactAxis(0.5, count + 0.5, 12, "Layer, numbered as in the layer table");
  std::erase_if(axis.ticks,
                [](const Axis::Tick& tick) { return std::abs(tick.value - std::round(tick.value)) > 1e-6; });
  return axis;
}

void drawSizes(QPainter& painter, const QRectF& area, const std::vector<LayerRow>& rows) {
  const Series before{"Float", kGrey, Mark::Bar};
  const Series after{"This plan", kBlue, Mark::Bar};
  std::vector<double> sizes;
  for (const LayerRow& row : rows)
    sizes.insert(sizes.end(), {1.0 * row.layer->source.byteSize(), 1.0 * row.estimate->bytes});
  Chart chart(painter, area, layerAxis(rows.size()), axisFromZero(sizes, "Size", bytesLabel),
              {before, after});
  const double half = rows.size() > 200 ? 0.5 : 0.38;
  for (size_t i = 0; i < rows.size(); ++i) chart.bar(i + 1 - half, i + 1 + half, sizes[2 * i], before.colour);
  for (size_t i = 0; i < rows.size(); ++i)
    chart.bar(i + 1 - half, i + 1 + half, sizes[2 * i + 1], after.colour);
}

struct LayerFigures {
  Series series;
  std::vector<double> decibels;  // one for each layer
};

void drawDecibels(QPainter& painter, const QRectF& area, const QString& title,
                  std::vector<LayerFigures> figures) {
  const size_t count = figures.front().decibels.size();
  std::erase_if(figures, [](const LayerFigures& one) {
    return std::ranges::none_of(one.decibels, [](double value) { return std::isfinite(value); });
  });
  std::vector<double> all;
  std::vector<Series> legend;
  for (const auto& [series, decibels] : figures) {
    all.insert(all.end(), decibels.begin(), decibels.end());
    legend.push_back(series);
  }
  Chart chart(painter, area, layerAxis(count), axisFromZero(all, title), legend);
  const double radius = std::clamp(1200.0 / count, 6.0, 24.0);
  for (const auto& [series, decibels] : figures) {
    for (size_t i = 0; i < count; ++i) {
      if (decibels[i] < std::numeric_limits<double>::infinity())
        chart.mark(i + 1.0, decibels[i], series, radius);
    }
  }
}

FrontierPoint pointOfPlan(const Report& report) {
  return {.label = "This plan",
          .bytes = report.estimate.fileBytes,
          .sqnrDb = report.previewed() ? report.previewed()->sqnrDb() : kNotMeasured};
}

const Series& seriesOf(const FrontierPoint& point) {
  return point.origin == FrontierPoint::Origin::Uniform ? kUniform : point.measured ? kSearched : kEstimated;
}

// The measured plans that no smaller one beats.
std::vector<QPointF> bestPlans(std::vector<FrontierPoint> points) {
  std::ranges::sort(points, {}, &FrontierPoint::bytes);
  std::vector<QPointF> best;
  for (const FrontierPoint& point : points) {
    if (&seriesOf(point) == &kSearched && (best.empty() || point.sqnrDb > best.back().y()))
      best.emplace_back(point.bytes, point.sqnrDb);
  }
  return best;
}

void drawPlans(QPainter& painter, const QRectF& area, std::vector<FrontierPoint> points,
               const FrontierPoint& plan) {
  std::erase_if(points, [](const FrontierPoint& point) { return std::isnan(point.sqnrDb); });
  std::vector<double> sizes{1.0 * plan.bytes};
  std::vector<double> decibels{plan.sqnrDb};
  std::vector<Series> legend{kThisPlan};
  for (const FrontierPoint& point : points) {
    sizes.push_back(point.bytes);
    decibels.push_back(point.sqnrDb);
    if (std::ranges::count(legend, seriesOf(point).name, &Series::name) == 0)
      legend.push_back(seriesOf(point));
  }
  Chart chart(painter, area, axisFromZero(sizes, "File size", bytesLabel),
              axisFromZero(decibels, "Model output SQNR, dB"), legend);
  chart.line(bestPlans(points), kGrey, 8);
  chart.mark(plan.bytes, plan.sqnrDb, kThisPlan, 38);
  for (const FrontierPoint& point : points) chart.mark(point.bytes, point.sqnrDb, seriesOf(point), 20);
  for (const FrontierPoint& point : points) {
    if (&seriesOf(point) == &kUniform) chart.label(point.bytes, point.sqnrDb, shown(point.label), kSmall);
  }
}

// Few values in many bins show noise in place of a shape.
Histogram coarsened(Histogram histogram, int64_t values) {
  std::vector<int64_t>& counts = histogram.counts;
  while (counts.size() > 32 && counts.size() % 2 == 0 && values < 40 * std::ssize(counts)) {
    for (size_t bin = 0; bin < counts.size() / 2; ++bin) counts[bin] = counts[2 * bin] + counts[2 * bin + 1];
    counts.resize(counts.size() / 2);
  }
  return histogram;
}

// The left edge of a bin.
double pairOf(const Histogram& histogram, size_t bin) {
  return std::lerp(double{histogram.range.low}, double{histogram.range.high},
                   1.0 * bin / histogram.counts.size());
}

std::vector<QPointF> outlineOf(const Histogram& histogram) {
  std::vector<QPointF> outline;
  for (size_t bin = 0; bin < histogram.counts.size(); ++bin) {
    outline.emplace_back(pairOf(histogram, bin), histogram.counts[bin]);
    outline.emplace_back(pairOf(histogram, bin + 1), histogram.counts[bin]);
  }
  return outline;
}

void drawHistogram(QPainter& painter, const QRectF& area, const LayerRow& row, const std::string& name,
                   LayerDetail detail) {
  detail.original = coarsened(detail.original, row.layer->source.size());
  detail.quantized = coarsened(detail.quantized, row.layer->source.size());
  const Series original{detail.differsFromStored ? "Prepared" : "Original", kInk, Mark::Line};
  const Series quantized{"Quantized", kSky, Mark::Bar};
  const Series clip{"Clip", kOrange, Mark::Dashes};
  std::string figures = fmt::format("{}: weights {}", nameOf(row.estimate->scheme.format),
                                    formatDecibels(row.estimate->error.sqnrDb()));
  if (row.output) figures += ", layer output " + formatDecibels(row.output->sqnrDb());
  if (detail.clippedShare >= 0.0005) figures += ", " + formatPercent(detail.clippedShare) + " clipped";
  const QRectF title(area.left(), area.top(), area.width(), kBodyBold.lineHeight());
  kBodyBold.draw(painter, title, kBodyBold.elided(shown(name), area.width()));
  kSmallMuted.draw(painter, title.translated(0, title.height()),
                   kSmallMuted.elided(shown(figures), area.width()));

  int64_t most = 1;
  for (const Histogram* histogram : {&detail.original, &detail.quantized}) {
    for (const int64_t count : histogram->counts) most = std::max(most, count);
  }
  const auto [low, high] = detail.original.range;
  const double margin = 0.03 * (1.0 * high - low);
  Chart chart(painter, area.adjusted(0, 2.2 * title.height(), 0, -120),
              exactAxis(low - margin, high + margin, 5, {}), decadeAxis(1, most, "Count", countLabel),
              {original, quantized, clip});
  for (size_t bin = 0; bin < detail.quantized.counts.size(); ++bin) {
    const int64_t count = detail.quantized.counts[bin];
    if (count > 0)
      chart.bar(pairOf(detail.quantized, bin), pairOf(detail.quantized, bin + 1), count, quantized.colour);
  }
  chart.line(outlineOf(detail.original), original.colour, 4);
  if (!detail.clip) return;
  for (const float end : {detail.clip->low, detail.clip->high}) {
    if (end >= low - margin && end <= high + margin) chart.verticalLine(end, clip);
  }
}

}  // namespace

void addLayerCharts(Pages& pages, const Report& report) {
  const std::vector<LayerRow> rows = weightRows(report);
  if (rows.empty()) return;
  LayerFigures weights{{"Weights", kBlue, Mark::Dot}};
  LayerFigures outputs{{"Layer output", kOrange, Mark::Diamond}};
  for (const LayerRow& row : rows) {
    weights.decibels.push_back(row.isQuantized() ? row.estimate->error.sqnrDb() : kNotMeasured);
    outputs.decibels.push_back(row.output ? row.output->sqnrDb() : kNotMeasured);
  }
  pages.heading("Size and error by layer",
                "Tall bars are where the bytes are, and low marks are where the precision goes. A layer that "
                "loses nothing has no mark.",
                2 * kLayerChartHeight);
  pages.place(kLayerChartHeight,
              [=](QPainter& painter, const QRectF& area) { drawSizes(painter, area, rows); });
  pages.space(100);
  pages.place(kLayerChartHeight, [=](QPainter& painter, const QRectF& area) {
    drawDecibels(painter, area, "SQNR, dB", {outputs, weights});
  });
}

void addUniformPlans(Pages& pages, const Report& report) {
  if (report.uniformPlans.empty() || weightRows(report).empty()) return;
  const FrontierPoint plan = pointOfPlan(report);
  const bool measured = !std::isnan(plan.sqnrDb);
  pages.heading("This plan beside uniform schemes",
                measured ? "The other plans give every layer's weights one format and leave activations in "
                           "float. Up and to the left is better."
                         : "The other plans give every layer's weights one format. The model was not run, so "
                           "only sizes compare.",
                measured ? kPlanChartHeight : 600);
  if (measured) {
    pages.place(kPlanChartHeight, [&report, plan](QPainter& painter, const QRectF& area) {
      drawPlans(painter, area, report.uniformPlans, plan);
    });
  }
  pages.space(100);
  std::vector<FrontierPoint> points = report.uniformPlans;
  points.insert(points.begin(), plan);
  addTable(pages, frontierTable(*report.model, points), kBody, 0);
}

void addFrontier(Pages& pages, const Report& report) {
  const std::vector<FrontierPoint>& points = report.findings.frontier;
  const auto searched = std::ranges::find_if(points, [&](const FrontierPoint& point) {
    return point.measured && point.plan.layers == report.plan.layers &&
           point.plan.defaults == report.plan.defaults;
  });
  // The search's own figure compares best with its others, which are from the same samples.
  const FrontierPoint plan = searched == points.end() ? pointOfPlan(report) : *searched;
  if (points.empty() || std::isnan(plan.sqnrDb)) return;
  pages.heading("What the search found",
                "Size against error for the plans that the search tried, on the calibration samples. The "
                "line joins the best that were measured.",
                kPlanChartHeight);
  pages.place(kPlanChartHeight, [&points, plan](QPainter& painter, const QRectF& area) {
    drawPlans(painter, area, points, plan);
  });
}

void addSensitivity(Pages& pages, const Report& report) {
  constexpr size_t kListed = 15;
  const std::optional<Sensitivity>& sensitivity = report.findings.sensitivity;
  if (!sensitivity || sensitivity->layers.empty()) return;
  std::vector<LayerFigures> figures{{{"Whole layer", kBlue, Mark::Dot}},
                                    {{"Weights only", kMuted, Mark::Ring}},
                                    {{"Activations only", kOrange, Mark::Ring}}};
  for (const LayerRow& row : weightRows(report)) {
    const LayerSensitivity measured =
        row.sensitivity ? *row.sensitivity : LayerSensitivity{.outputSqnrDb = kNotMeasured};
    figures[0].decibels.push_back(measured.outputSqnrDb);
    figures[1].decibels.push_back(measured.weightsSqnrDb.value_or(kNotMeasured));
    figures[2].decibels.push_back(measured.activationsSqnrDb.value_or(kNotMeasured));
  }
  FigureTable table = sensitivityTable(*report.model, *sensitivity, report.reviews);
  std::string introduction = explainSensitivity(*sensitivity);
  if (table.rowCount() > kListed) {
    introduction += fmt::format(" The table lists the {} that matter most.", kListed);
    for (FigureTable::Column& column : table.columns) column.cells.resize(kListed);
  }
  pages.heading("Sensitivity", introduction, kLayerChartHeight);
  pages.place(kLayerChartHeight, [=](QPainter& painter, const QRectF& area) {
    drawDecibels(painter, area, "Model output SQNR, dB", figures);
  });
  pages.space(100);
  addTable(pages, table);
}

void addHistograms(Pages& pages, const Report& report) {
  if (report.highlights.empty()) return;
  std::string introduction =
      "The weights of the layers that lose the most, worst first, before and after quantization. Counts are "
      "on a logarithmic scale.";
  if (std::ranges::any_of(report.highlights, [](const auto& one) { return one.detail.differsFromStored; })) {
    introduction +=
        " Prepared weights differ from the stored ones, because other steps were folded into them.";
  }
  pages.heading("The layers that matter most", introduction, kHistogramHeight);
  const std::vector<LayerRow> rows = report.rows();
  for (size_t first = 0; first < report.highlights.size(); first += 2) {
    pages.place(kHistogramHeight, [&report, rows, first](QPainter& painter, const QRectF& area) {
      QRectF half(area.left(), area.top() + 40, area.width() / 2 - 60, area.height() - 40);
      for (size_t i = first; i < std::min(first + 2, report.highlights.size()); ++i) {
        const auto row = rows.begin() + report.highlights[i].layer;
        const int64_t number = std::ranges::count_if(rows.begin(), row + 1, &LayerRow::isWeight);
        const std::string name =
            fmt::format("#{}  {}", number, qualifiedName(*report.model, report.highlights[i].layer));
        drawHistogram(painter, half, *row, name, report.highlights[i].detail);
        half.moveRight(area.right());
      }
    });
  }
}

}  // namespace quantscope::pdf

#include <fmt/format.h>

#include "core/report/charts.h"
#include "core/report/diagnosis_tables.h"
#include "ui/plots/pictures.h"
#include "ui/report/chart.h"
#include "ui/report/sections.h"
#include "ui/widgets/plain_text.h"

namespace quantscope::pdf {
namespace {

constexpr double kChartHeight = 1500;
constexpr double kPictureHeight = 560;
constexpr size_t kMostStrips = 16;

void drawPictures(QPainter& painter, const QRectF& area, std::span<const Answers> samples, bool quantized) {
  const double step = area.width() / 8;
  for (size_t i = 0; i < samples.size(); ++i) {
    const Answer& answer = quantized ? samples[i].actual : samples[i].expected;
    const QImage image =
        imageOf(samples[i].thumbnail, {224, 224}, quantized ? kOrange : kGreen, answer.boxes);
    const QSizeF size = QSizeF(image.size()).scaled(step - 40, area.height() - 30, Qt::KeepAspectRatio);
    painter.drawImage(QRectF(area.topLeft() + QPointF(i * step, 0), size), image);
  }
}

}  // namespace

void addErrorPath(Pages& pages, const Report& report) {
  if (!report.explanation) return;
  const ErrorPath& path = report.explanation->path;
  Chart chart = errorPathChart(*report.model, path, report.layerOutputs);
  if (chart.series.empty()) return;
  pages.heading("Error along the model",
                "The SQNR of each tensor, with all the error that has built up before it. " +
                    explainErrorPath(*report.model, path),
                kChartHeight);
  addChart(pages, kChartHeight, std::move(chart));
}

void addBrokenSamples(Pages& pages, const Report& report) {
  if (!report.explanation || report.explanation->samples.empty()) return;
  const std::vector<Answers>& samples = report.explanation->samples;
  const bool hasImages =
      samples.front().thumbnail.picture.size() > 0 || !samples.front().thumbnail.waveform.empty();
  const bool hasBoxes =
      std::ranges::any_of(samples, [](const Answers& sample) { return !sample.expected.boxes.empty(); });
  pages.heading("The samples that fare worst",
                hasBoxes && hasImages
                    ? "The worst first. The float model's boxes are green, and the quantized one's orange."
                    : "The worst first.",
                1600);
  for (const bool quantized : {false, true}) {
    if (!hasImages || (quantized && !hasBoxes)) break;
    pages.place(kPictureHeight, [&samples, quantized](QPainter& painter, const QRectF& area) {
      drawPictures(painter, area, samples, quantized);
    });
  }
  addTable(pages, brokenSampleTable(samples));
}

void addOutlierMap(Pages& pages, const Report& report) {
  std::vector<OutlierMap::Row> rows = mapActivationOutliers(report.activations).rows;
  if (rows.empty() || report.data.calibration->synthetic) return;
  std::ranges::stable_sort(rows, std::greater(), &OutlierMap::Row::spread);
  rows.resize(std::min(rows.size(), kMostStrips));
  pages.heading("Channel peaks", std::string("The layers whose inputs are most uneven. ") + kHeatLegend,
                kSmall.lineHeight() * rows.size());
  for (const OutlierMap::Row& row : rows) {
    pages.place(kSmall.lineHeight(),
                [row, name = qualifiedName(*report.model, row.layer)](QPainter& painter, const QRectF& area) {
                  const QRectF strip = area.adjusted(1650, 8, -800, -8);
                  kSmall.draw(painter, area, kSmall.elided(shown(name), 1600));
                  const QImage cells = heatStrip(row, 256, kOrange);
                  const double width = strip.width() / cells.width();
                  for (int x = 0; x < cells.width(); ++x)
                    painter.fillRect(QRectF(strip.left() + x * width, strip.top(), width, strip.height()),
                                     cells.pixelColor(x, 0));
                  kSmall.draw(painter, area, shown(fmt::format("{:.1f}× at {}", row.spread(), row.widest())),
                              Qt::AlignRight);
                });
  }
}

void addTimes(Pages& pages, const Report& report) {
  if (!report.explanation || !report.explanation->times) return;
  Chart chart = timeChart(*report.model, *report.explanation->times);
  if (chart.series.front().x.empty()) return;
  pages.heading("Time by layer",
                "From the runtime's profiler, on one sample and one thread. A layer's time includes the "
                "nodes without weights that follow it.",
                kChartHeight);
  addChart(pages, kChartHeight, std::move(chart));
}

}  // namespace quantscope::pdf

#include "ui/report/chart.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "ui/plots/point_labels.h"
#include "ui/report/type.h"
#include "ui/widgets/plain_text.h"
#include "ui/widgets/theme.h"

namespace quantscope::pdf {
namespace {

using Look = Series::Look;

constexpr double kLine = 110;  // the height of a row of labels

// Where an axis starts and ends, and its ticks.
struct Scale {
  double from = 0;
  double to = 1;
  bool logarithmic = false;
  std::vector<double> ticks;

  // Where a value lies, from 0 to 1; one beyond an end lies at that end.
  double share(double value) const {
    const double place =
        logarithmic ? std::log(value / from) / std::log(to / from) : (value - from) / (to - from);
    return place > 0 ? std::min(place, 1.0) : 0;
  }
};

// Ticks at round numbers. With `outwards`, an end that is not the base of the bars moves out to one.
Scale linearScale(double low, double high, const Axis& axis, double base, bool outwards) {
  if (high <= low) high = low + std::max(std::abs(low), 1.0);
  const double rough = (high - low) / (axis.unit == Axis::Unit::Index ? 12 : 5);
  const double decade = std::pow(10, std::floor(std::log10(rough)));
  const double factor = rough / decade;
  double step = decade * (factor < 1.5 ? 1 : factor < 3.2 ? 2 : factor < 7 ? 5 : 10);
  if (axis.unit != Axis::Unit::Number) step = std::max(step, 1.0);
  if (outwards && low != base) low = step * std::floor(low / step - 0.1);
  if (outwards && high != base) high = step * std::ceil(high / step + 0.1);
  Scale scale{axis.reversed ? high : low, axis.reversed ? low : high};
  if (axis.unit == Axis::Unit::Named) return scale;
  for (int64_t i = std::llround(std::ceil(low / step - 1e-9)); i * step <= high + 1e-9 * step; ++i)
    scale.ticks.push_back(i * step);
  scale.ticks = axis.withoutRepeats(scale.ticks);
  return scale;
}

std::pair<double, double> extentOf(const Chart& chart, std::vector<double> Series::* axis,
                                   std::vector<double> all) {
  for (const Series& series : chart.series)
    all.insert(all.end(), (series.*axis).begin(), (series.*axis).end());
  std::erase_if(all, [](double value) { return !std::isfinite(value); });
  return all.empty() ? std::pair(0.0, 0.0) : std::pair(std::ranges::min(all), std::ranges::max(all));
}

Scale scaleAcross(const Chart& chart) {
  const auto [low, high] = extentOf(chart, &Series::x, chart.marks);
  if (chart.x.unit == Axis::Unit::Bytes) return linearScale(0, high, chart.x, 0, true);
  const double margin = chart.x.unit == Axis::Unit::Number ? 0.03 * (high - low) : 0.5;
  return linearScale(low - margin, high + margin, chart.x, 0, false);
}

Scale scaleUp(const Chart& chart) {
  const auto [low, high] = extentOf(chart, &Series::y, {chart.barBase});
  if (!chart.y.suitsLog) return linearScale(low, high, chart.y, chart.barBase, true);
  Scale scale{0.5, 1, true, {1}};  // starting under the first tick leaves a count of one a bar
  while (scale.to < std::max(high, 10.0)) scale.ticks.push_back(scale.to *= 10);
  return scale;
}

QColor fillOf(const Series& series) {
  const bool tinted =
      series.look == Look::Area || series.look == Look::FaintBars || series.look == Look::Diamond;
  return series.look == Look::HollowDots ? Qt::white
                                         : withAlpha(printedColourOf(series.ink), tinted ? 0.35 : 1);
}

void drawMark(QPainter& painter, const QPointF& centre, const Series& series, double radius) {
  const QPointF across(radius, 0);
  const QPointF down(0, radius);
  painter.setPen(series.isBars() ? QPen(Qt::NoPen) : QPen(printedColourOf(series.ink), radius / 3));
  painter.setBrush(fillOf(series));
  if (series.look == Look::Diamond) {
    painter.drawPolygon(
        QPolygonF({centre - 2 * across, centre - 2 * down, centre + 2 * across, centre + 2 * down}));
  } else if (series.look == Look::Dots || series.look == Look::HollowDots) {
    painter.drawEllipse(centre, radius, radius);
  } else {
    const QPointF corner = (across + down) * (series.isMarks() ? 0.9 : 1.3);
    painter.drawRect(QRectF(centre - corner, centre + corner));
  }
}

void drawLegend(QPainter& painter, QPointF end, const Chart& chart) {
  for (const Series& series : std::views::reverse(chart.series)) {
    if (series.name.empty() || series.x.empty()) continue;
    end.rx() -= kSmall.widthOf(shown(series.name));
    kSmall.draw(painter, QRectF(end, QSizeF(0, 0)), shown(series.name));
    drawMark(painter, end - QPointF(70, 0), series, 20);
    end.rx() -= 200;
  }
}

// Returns its line or outline, if it has one.
QPolygonF fillSeries(QPainter& painter, const Series& series, double base, const auto& at) {
  const double half = series.barWidth / 2;
  QPolygonF line;
  for (size_t i = 0; i < series.x.size(); ++i) {
    const double x = series.x[i];
    const double y = series.y[i];
    if (series.isMarks())
      drawMark(painter, at(x, y), series, std::clamp(1200.0 / series.x.size(), 6.0, 20.0));
    if (series.look < Look::Line && y != base)
      painter.fillRect(QRectF(at(x - half, y), at(x + half, base)).normalized(), fillOf(series));
    if (series.look == Look::Line) line << at(x, y);
    if (series.look == Look::Area) line << at(x - half, y) << at(x + half, y);
  }
  return line;
}

}  // namespace

void drawChart(QPainter& painter, const QRectF& area, const Chart& chart) {
  const QRectF plot = area.adjusted(area.width() > 3000 ? 380 : 280, 1.8 * kLine, -130, -2.4 * kLine);
  const Scale across = scaleAcross(chart);
  const Scale up = scaleUp(chart);
  const auto at = [&](double x, double y) {
    return QPointF(plot.left() + across.share(x) * plot.width(), plot.bottom() - up.share(y) * plot.height());
  };
  for (const double tick : up.ticks) {
    const double y = at(0, tick).y();
    painter.fillRect(QRectF(plot.left(), y - 2, plot.width(), 4), kRule);
    kSmallMuted.draw(painter, QRectF(plot.left() - 40, y, 0, 0), shown(chart.y.tickLabel(tick)),
                     Qt::AlignRight);
  }
  for (const double tick : across.ticks) {
    const double x = at(tick, 0).x();
    painter.fillRect(QRectF(x - 2, plot.bottom(), 4, 25), kMuted);
    kSmallMuted.draw(painter, QRectF(x, plot.bottom() + 25, 0, kLine), shown(chart.x.tickLabel(tick)),
                     Qt::AlignHCenter);
  }
  painter.fillRect(QRectF(plot.left(), plot.bottom(), plot.width(), 5), kMuted);
  kSmallBold.draw(painter, QRectF(area.left(), area.top(), 0, kLine), shown(chart.y.title));
  kSmallMuted.draw(painter, QRectF(plot.left(), area.bottom() - kLine, plot.width(), kLine),
                   shown(chart.x.title), Qt::AlignHCenter);
  drawLegend(painter, {plot.right(), area.top() + kLine / 2}, chart);
  std::vector<std::pair<Ink, QPolygonF>> lines;
  lines.reserve(chart.series.size());
  for (const Series& series : chart.series)
    lines.emplace_back(series.ink, fillSeries(painter, series, chart.barBase, at));
  for (const auto& [ink, line] : lines) {
    painter.setPen(QPen(printedColourOf(ink), 6));
    painter.drawPolyline(line);
  }
  painter.setPen(QPen(kOrange, 7, Qt::DashLine));
  for (const double mark : chart.marks) painter.drawLine(at(mark, up.from), at(mark, up.to));
  if (!chart.marks.empty()) {
    const QPointF top = at(chart.marks.front(), up.to);
    Type{kSmall.size, false, kOrange}.draw(painter, QRectF(top.x() + 30, top.y(), 0, kLine),
                                           shown(chart.marksName));
  }
  painter.setFont(kSmall.font());
  painter.setPen(kInk);
  drawPointLabels(painter, chart, plot, at);
}

void addChart(Pages& pages, double height, Chart chart) {
  pages.place(height, [chart = std::move(chart)](QPainter& painter, const QRectF& area) {
    drawChart(painter, area, chart);
  });
}

}  // namespace quantscope::pdf

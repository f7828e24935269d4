#include "ui/report/chart.h"

#include <algorithm>
#include <cmath>

#include "core/base/units.h"

namespace quantscope::pdf {
namespace {

constexpr double kLine = 110;  // the height of a row of labels

double roundStep(double span, int ticks) {
  const double rough = span / ticks;
  const double decade = std::pow(10, std::floor(std::log10(rough)));
  const double factor = rough / decade;
  return decade * (factor < 1.5 ? 1 : factor < 3.2 ? 2 : factor < 7 ? 5 : 10);
}

Axis steppedAxis(double low, double high, double step, const QString& title, TickLabel label) {
  Axis axis{low, high, false, {}, title};
  for (int64_t i = std::llround(std::ceil(low / step - 1e-9)); i * step <= high + 1e-9 * step; ++i) {
    axis.ticks.push_back({i * step, label(i * step)});
  }
  return axis;
}

void drawMark(QPainter& painter, const QPointF& centre, const Series& series, double radius) {
  const QPointF across(1.4 * radius, 0);
  const QPointF down(0, 1.4 * radius);
  const bool outlined = series.mark == Mark::Ring || series.mark == Mark::Dashes;
  painter.setPen(outlined ? QPen(series.colour, radius / 3) : QPen(Qt::NoPen));
  painter.setBrush(outlined ? QBrush() : QBrush(series.colour));
  if (series.mark == Mark::Bar) {
    painter.drawRect(QRectF(centre - across - down, centre + across + down));
  } else if (series.mark == Mark::Diamond) {
    painter.drawPolygon(QPolygonF({centre - across, centre - down, centre + across, centre + down}));
  } else if (series.mark == Mark::Dashes) {
    painter.drawLine(centre - down, centre + down);
  } else if (series.mark == Mark::Line) {
    painter.fillRect(QRectF(centre - across, QSizeF(2 * across.x(), 6)), series.colour);
  } else {
    painter.drawEllipse(centre, radius, radius);
  }
}

}  // namespace

double Axis::share(double value) const {
  const double place =
      logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
  return place > 0 ? std::min(place, 1.0) : 0;
}

QString numberLabel(double value) {
  return QString::fromStdString(formatNumber(value));
}

QString bytesLabel(double value) {
  return QString::fromStdString(formatBytes(std::llround(value))).replace(".00 ", " ").replace(".0 ", " ");
}

QString countLabel(double value) {
  return QString::fromStdString(formatCount(std::llround(value))).replace(".00 ", " ").replace(".0 ", " ");
}

Axis exactAxis(double low, double high, int ticks, const QString& title, TickLabel label) {
  if (high <= low) high = low + std::max(std::abs(low), 1.0);
  return steppedAxis(low, high, roundStep(high - low, ticks), title, label);
}

Axis axisFromZero(std::span<const double> values, const QString& title, TickLabel label) {
  double low = 0;
  double high = 5;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    low = std::min(low, value);
    high = std::max(high, 1.04 * value);
  }
  const double step = roundStep(high - low, 5);
  return steppedAxis(step * std::floor(low / step), step * std::ceil(high / step), step, title, label);
}

Axis decadeAxis(double low, double high, const QString& title, TickLabel label) {
  const int first = static_cast<int>(std::floor(std::log10(std::max(low, 1.0))));
  const int last = std::max(static_cast<int>(std::ceil(std::log10(std::max(high, 1.0)))), first + 1);
  // Starting under the first tick leaves the least value a bar that can be seen.
  Axis axis{std::pow(10, first) / 2, std::pow(10, last), true, {}, title};
  for (int power = first; power <= last; ++power)
    axis.ticks.push_back({std::pow(10, power), label(std::pow(10, power))});
  return axis;
}

Chart::Chart(QPainter& painter, const QRectF& area, Axis x, Axis y, const std::vector<Series>& legend)
    : painter_(painter), x_(std::move(x)), y_(std::move(y)) {
  plot_ = area.adjusted(area.width() > 3000 ? 380 : 280, 1.8 * kLine, -130,
                        x_.title.isEmpty() ? -1.4 * kLine : -2.4 * kLine);
  drawAxes(area);
  drawLegend(area, legend);
}

QPointF Chart::at(double x, double y) const {
  return {plot_.left() + x_.share(x) * plot_.width(), plot_.bottom() - y_.share(y) * plot_.height()};
}

void Chart::drawAxes(const QRectF& area) {
  for (const auto& [value, text] : y_.ticks) {
    const double y = at(0, value).y();
    painter_.fillRect(QRectF(plot_.left(), y - 2, plot_.width(), 4), kRule);
    kSmallMuted.draw(painter_, QRectF(area.left(), y, plot_.left() - area.left() - 40, 0), text,
                     Qt::AlignRight);
  }
  for (const auto& [value, text] : x_.ticks) {
    const double x = at(value, 0).x();
    painter_.fillRect(QRectF(x - 2, plot_.bottom(), 4, 25), kMuted);
    kSmallMuted.draw(painter_, QRectF(x, plot_.bottom() + 25, 0, kLine), text, Qt::AlignHCenter);
  }
  painter_.fillRect(QRectF(plot_.left(), plot_.bottom(), plot_.width(), 5), kMuted);
  kSmallBold.draw(painter_, QRectF(area.left(), area.top(), area.width(), kLine), y_.title);
  kSmallMuted.draw(painter_, QRectF(plot_.left(), area.bottom() - kLine, plot_.width(), kLine), x_.title,
                   Qt::AlignHCenter);
}

void Chart::drawLegend(const QRectF& area, const std::vector<Series>& legend) {
  constexpr double kMarkRoom = 200;
  double left = plot_.right();
  for (const Series& series : legend) left -= kMarkRoom + kSmall.widthOf(series.name);
  for (const Series& series : legend) {
    left += kMarkRoom;
    drawMark(painter_, {left - 65, area.top() + kLine / 2}, series, 22);
    kSmall.draw(painter_, QRectF(left, area.top(), 0, kLine), series.name);
    left += kSmall.widthOf(series.name);
  }
}

void Chart::bar(double from, double to, double height, const QColor& colour) {
  painter_.fillRect(QRectF(at(from, height), at(to, 0)).normalized(), colour);
}

void Chart::mark(double x, double y, const Series& series, double radius) {
  drawMark(painter_, at(x, y), series, radius);
  taken_.emplace_back(at(x, y) - QPointF(radius, radius), QSizeF(2 * radius, 2 * radius));
}

void Chart::verticalLine(double x, const Series& series) {
  painter_.setPen(QPen(series.colour, 7, Qt::DashLine));
  painter_.drawLine(at(x, y_.low), at(x, y_.high));
}

void Chart::line(const std::vector<QPointF>& points, const QColor& colour, double width) {
  QPolygonF path;
  for (const QPointF& point : points) path << at(point.x(), point.y());
  painter_.setPen(QPen(colour, width));
  painter_.drawPolyline(path);
}

void Chart::label(double x, double y, const QString& text, const Type& type) {
  constexpr double kAway = 60;
  const QSizeF size(type.widthOf(text), type.size);
  const QRectF bounds = plot_.adjusted(0, -kAway, 130, 0);
  for (const double across : {kAway, -kAway - size.width()}) {
    for (const double down : {0.0, 1.1 * type.size, -1.1 * type.size}) {
      const QRectF place(at(x, y) + QPointF(across, down - size.height() / 2), size);
      const auto overlaps = [&](const QRectF& other) { return other.intersects(place); };
      if (!bounds.contains(place) || std::ranges::any_of(taken_, overlaps)) continue;
      type.draw(painter_, place, text);
      taken_.push_back(place);
      return;
    }
  }
}

}  // namespace quantscope::pdf

#include "ui/plots/point_labels.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "ui/widgets/plain_text.h"

namespace quantscope {
namespace {

std::vector<QRectF> placesUnder(double x, double width, double line, const QRectF& plot,
                                const QRectF& bounds) {
  const double left = std::max(bounds.left(), std::min(x - width / 2, bounds.right() - width - 1));
  std::vector<QRectF> places(kNameRows, QRectF(left, plot.bottom(), width, 0.99 * line));
  for (int row = 0; row < kNameRows; ++row) places[row].translate(0, (row + 0.3) * line);
  return places;
}

std::vector<QRectF> placesBeside(QPointF point, double width, double line) {
  std::vector<QRectF> places;
  for (const double across : {0.3 * line, -0.3 * line - width}) {
    for (const double down : {-0.5, 0.3, -1.3})
      places.emplace_back(point + QPointF(across, down * line), QSizeF(width, 0.8 * line));
  }
  return places;
}

}  // namespace

void drawPointLabels(QPainter& painter, const Chart& chart, const QRectF& plot,
                     const std::function<QPointF(double, double)>& at) {
  constexpr int kMostTried = 60;
  const QFontMetricsF metrics(painter.font());
  const double line = metrics.height();
  std::vector<QRectF> taken;
  std::multimap<double, std::pair<QPointF, const std::string*>> fromTop;
  for (const Series& series : chart.series) {
    for (size_t i = 0; i < series.x.size(); ++i) {
      const QPointF point = at(series.x[i], series.y[i]);
      if (series.isMarks()) taken.emplace_back(point - QPointF(line, line) / 4, QSizeF(line, line) / 2);
      if (!series.labels[i].empty() && point.x() >= plot.left() && point.x() <= plot.right())
        fromTop.insert({point.y(), {point, &series.labels[i]}});
    }
  }
  const bool under = chart.x.unit == Axis::Unit::Named;
  const QRectF bounds =
      plot.adjusted(under ? -2 * line : 0, -line / 2, line / 2, under ? (kNameRows + 1) * line : 0);
  for (const auto& [point, label] : fromTop | std::views::values | std::views::take(kMostTried)) {
    const QString text = metrics.elidedText(shown(*label), Qt::ElideLeft, 10 * line);
    const double width = metrics.horizontalAdvance(text) + line / 2;
    const std::vector<QRectF> places =
        under ? placesUnder(point.x(), width, line, plot, bounds) : placesBeside(point, width, line);
    const auto free = std::ranges::find_if(places, [&](const QRectF& place) {
      return bounds.contains(place) &&
             std::ranges::none_of(taken, [&](const QRectF& other) { return other.intersects(place); });
    });
    if (free == places.end()) continue;
    painter.drawText(*free, Qt::AlignCenter | Qt::TextDontClip, text);
    if (under)
      painter.fillRect(QRectF(point.x() - line / 28, plot.bottom(), line / 14, 0.3 * line),
                       painter.pen().color());
    taken.push_back(*free);
  }
}

}  // namespace quantscope

#include "ui/plots/map_picture.h"
#include "ui/report/sections.h"

namespace quantscope::pdf {

void addMap(Pages& pages, const Report& report, double height) {
  constexpr Type kLettering{70};
  constexpr double kLineHeight = 88;
  constexpr double kLegendHeight = 2.9 * kLineHeight;
  const LayerGrid grid = gridOf(*report.model);
  const double room = height - kLegendHeight;
  // A map that is too large is laid out on wider paper, and shrunk.
  MapPicture picture;
  double scale = 1;
  for (;; scale *= 0.92) {
    picture = {*report.model, grid, QSizeF(Pages::kWidth, room) / scale, kLineHeight};
    if (picture.size().height() * scale <= room + 1 && picture.size().width() * scale <= Pages::kWidth + 1)
      break;
  }
  if (picture.spots().empty()) return;
  pages.place(kLegendHeight + picture.size().height() * scale, [=, &report](QPainter& painter,
                                                                            const QRectF& area) {
    const MapInks inks{Qt::white, kInk, kMuted};
    painter.save();
    painter.setFont(kLettering.font());
    drawMapLegend(painter, {area.topLeft(), QSizeF(area.width(), kLineHeight)}, inks);
    drawWidthLegend(
        painter, {area.left(), area.top() + 1.3 * kLineHeight, kWidthLegendLines * kLineHeight, kLineHeight},
        inks);
    painter.translate(area.left(), area.top() + kLegendHeight);
    painter.scale(scale, scale);
    picture.draw(painter, report.costs, inks, {{0, 0}, picture.size()});
    painter.restore();
  });
}

}  // namespace quantscope::pdf

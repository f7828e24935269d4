#include "ui/goal/width_legend.h"

#include <QPainter>

#include "ui/plots/map_picture.h"
#include "ui/widgets/labels.h"

namespace quantscope {

WidthLegend::WidthLegend() {
  setAccessibleName("Legend of widths");
  setToolTip("The colour of each width, in bits: in the tree, the map, the graph and the report.");
  setFont(scaledFont(font(), 0.88));
  setFixedSize(qCeil(kWidthLegendLines * fontMetrics().height()), fontMetrics().height() + 2);
}

void WidthLegend::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  drawWidthLegend(painter, rect(), MapInks::of(palette()));
}

}  // namespace quantscope

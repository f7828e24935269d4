#pragma once

#include <QPainter>

#include "core/report/chart.h"
#include "ui/report/pages.h"

namespace quantscope::pdf {

// With its axes, grid and legend. Counts get a logarithmic scale; other axes start from the base of the bars.
void drawChart(QPainter& painter, const QRectF& area, const Chart& chart);
void addChart(Pages& pages, double height, Chart chart);

}  // namespace quantscope::pdf

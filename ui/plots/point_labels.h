#pragma once

#include <QPainter>

#include "core/report/chart.h"

namespace quantscope {

inline constexpr int kNameRows = 2;  // under a Named axis

// Writes as many labels as have room, in the painter's font and pen: those of marks beside them, and those of
// bars under `plot`, the tallest first. `at` gives the place of a point.
void drawPointLabels(QPainter& painter, const Chart& chart, const QRectF& plot,
                     const std::function<QPointF(double x, double y)>& at);

}  // namespace quantscope

#pragma once

#include <QImage>
#include <span>

#include "core/data/samples.h"
#include "core/score/task/boxes.h"
#include "core/study/diagnose/answers.h"
#include "core/study/diagnose/outlier_map.h"

namespace quantscope {

// Images that the window and the PDF both show. Safe on any thread.

// A sample's picture with the boxes on it, or its waveform, within `room`. Null if it has neither.
QImage imageOf(const Thumbnail& thumbnail, QSize room, const QColor& ink,
               std::span<const Detection> boxes = {});

// A picture with a segmenter's classes over it in colour, or with named boxes. Null without a picture.
QImage imageOf(const Thumbnail& thumbnail, QSize room, const Answer& answer, const QFont& font);

// One line of pixels, each as strong as the widest of its channels lies beyond the median.
QImage heatStrip(const OutlierMap::Row& row, int mostPixels, const QColor& ink);
inline constexpr const char* kHeatLegend =
    "Each strip is a layer's input channels. The colour starts at the median channel's reach, and is full at "
    "100 times that.";

}  // namespace quantscope

#pragma once

#include "core/evaluate/layer_detail.h"
#include "ui/plots/chart.h"

// The inspector's charts of one layer.
namespace quantscope {

Chart distributionChart(const LayerDetail& detail);
Chart errorChart(const LayerDetail& detail, double errorBound);
Chart channelChart(const LayerDetail& detail);
Chart inputChart(const InputActivations& input, std::optional<Interval> clip);

}  // namespace quantscope

#pragma once

#include <span>

#include "core/report/chart.h"
#include "core/report/report.h"

namespace quantscope {

// layer_charts.cpp: one layer. Items are bins or channels.
Chart distributionChart(const LayerDetail& detail);
Chart errorChart(const LayerDetail& detail, double errorBound);
Chart channelChart(const LayerDetail& detail);
Chart inputChart(const InputActivations& input, std::optional<Interval> clip);

// plan_charts.cpp: a whole plan. The rows are numbered from 1, as in the layer table.
Chart layerSizeChart(std::span<const LayerRow> rows);
Chart layerErrorChart(std::span<const LayerRow> rows);

// A bar for each result, the taller the more its layer matters. Items are indices into Model::layers.
enum class Emphasis { Plain, Stale, Selected };
Chart sensitivityChart(const Model& model, std::span<const LayerSensitivity> results, SensitivityMode mode,
                       const std::function<Emphasis(const LayerSensitivity&)>& emphasisOf = {});

// Size against the headline of `current`, with better upwards. Items are indices into `points`; the last
// series is `current`, whose item follows them.
Chart frontierChart(std::span<const FrontierPoint* const> points, const FrontierPoint& current);
FrontierPoint currentPoint(const Estimate& estimate, const Quality* quality);  // null if it was not run

}  // namespace quantscope

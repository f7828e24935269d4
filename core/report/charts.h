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
Chart channelValuesChart(const Histogram& values, const std::string& title);

// plan_charts.cpp: a whole plan. The rows are numbered from 1, as in the layer table.
Chart layerSizeChart(std::span<const LayerRow> rows);
Chart layerErrorChart(std::span<const LayerRow> rows);

// A bar for each result, the taller the more its layer matters. Items are indices into Model::layers.
enum class Emphasis { Plain, Stale, Selected };
Chart sensitivityChart(const Model& model, std::span<const LayerSensitivity> results, SensitivityMode mode,
                       const std::function<Emphasis(const LayerSensitivity&)>& emphasisOf = {});

// A cost against a metric, with better upwards. All must be measured on the same samples. Items are indices
// into `points`; the last series is `current`, which may be null, and whose item follows them.
struct FrontierAxes {
  const Metric* across = &kMegabytes;
  const Metric* up = nullptr;  // by default the first that all have
};
Chart frontierChart(std::span<const FrontierPoint* const> points, const FrontierPoint* current,
                    FrontierAxes axes = {});
FrontierPoint currentPoint(const Estimate& estimate, const Quality* quality);  // null if it was not run

// diagnosis_charts.cpp
// Items are indices into path.points. `own` has each layer's own output error, or is empty. A long path has
// one point for each block.
Chart errorPathChart(const Model& model, const ErrorPath& path,
                     std::span<const std::optional<ErrorMetrics>> own,
                     std::span<const size_t> selection = {});
std::string explainErrorPath(const Model& model, const ErrorPath& path);
// Items are indices into Model::layers.
Chart timeChart(const Model& model, const LayerTimes& times, std::span<const size_t> selection = {});

}  // namespace quantscope

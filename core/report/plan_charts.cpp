#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <tuple>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/report/charts.h"

namespace quantscope {
namespace {

using Look = Series::Look;

constexpr const char* kLayerAxis = "Layer, numbered as in the layer table";

// What the sensitivity and frontier charts measure. They know it only through this and the two functions
// below.
constexpr struct {
  const char* title = "Output SQNR, dB";
  std::string (*format)(double) = formatDecibels;
  double worst = -20;  // a figure beyond one of these two is drawn at it
  double best = 100;
  double stub = 3;  // the length of the shortest bar, so that it can be clicked

  double placeOf(double figure) const { return std::clamp(figure, worst, best); }
} kOutput;

double figureOf(const FrontierPoint& point) {
  return point.sqnrDb;
}

// Of the whole layer, of its weights only, and of its activations only.
std::tuple<double, std::optional<double>, std::optional<double>> figuresOf(const LayerSensitivity& result) {
  return {result.outputSqnrDb, result.weightsSqnrDb, result.activationsSqnrDb};
}

std::string describeResult(const std::string& name, const LayerSensitivity& result, bool alone) {
  const auto [whole, weights, activations] = figuresOf(result);
  std::string text = fmt::format("{}\n{}\nModel output with this layer {}: {}", printable(name),
                                 describe(result.scheme), alone ? "alone" : "spared", kOutput.format(whole));
  if (weights) text += "\nIts weights only: " + kOutput.format(*weights);
  if (activations) text += "\nIts activations only: " + kOutput.format(*activations);
  return text;
}

// Through the points that no smaller plan beats.
Series lineThroughBest(const Series& plans) {
  std::multimap<double, double> bySize;
  for (size_t i = 0; i < plans.x.size(); ++i) bySize.emplace(plans.x[i], plans.y[i]);
  Series line{{}, Look::Line, Ink::Faint};
  for (const auto& [size, figure] : bySize) {
    if (line.y.empty() || figure > line.y.back()) line.add(size, figure);
  }
  return line;
}

}  // namespace

Chart layerSizeChart(std::span<const LayerRow> rows) {
  const double width = rows.size() > 200 ? 1 : 0.76;
  Chart chart{.x = {kLayerAxis, Axis::Unit::Index},
              .y = {"Size", Axis::Unit::Bytes},
              .series = {{"Float", Look::FaintBars, Ink::Faint, width},
                         {"This plan", Look::Bars, Ink::Original, width}}};
  for (size_t i = 0; i < rows.size(); ++i) {
    chart.series[0].add(i + 1.0, static_cast<double>(rows[i].layer->source.byteSize()), i);
    chart.series[1].add(i + 1.0, static_cast<double>(rows[i].estimate->bytes), i);
  }
  return chart;
}

Chart layerErrorChart(std::span<const LayerRow> rows) {
  Chart chart{
      .x = {kLayerAxis, Axis::Unit::Index},
      .y = {"SQNR, dB"},
      .series = {{"Layer output", Look::Squares, Ink::Error}, {"Weights", Look::Dots, Ink::Original}}};
  const auto add = [](Series& series, size_t row, double sqnrDb) {
    if (sqnrDb < std::numeric_limits<double>::infinity()) series.add(row + 1.0, sqnrDb, row);
  };
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].output) add(chart.series[0], i, rows[i].output->sqnrDb());
    if (rows[i].isQuantized()) add(chart.series[1], i, rows[i].estimate->error.sqnrDb());
  }
  return chart;
}

Chart sensitivityChart(const Model& model, std::span<const LayerSensitivity> results, SensitivityMode mode,
                       const std::function<Emphasis(const LayerSensitivity&)>& emphasisOf) {
  const bool alone = mode == SensitivityMode::Alone;
  Chart chart{.x = {.unit = Axis::Unit::Named},
              .y = {.title = kOutput.title, .reversed = alone},
              .series = {{{}, Look::Bars, Ink::Quantized},  // these three in the order of Emphasis
                         {{}, Look::FaintBars, Ink::Quantized},
                         {{}, Look::Bars, Ink::Original},
                         {"Weights only", Look::Squares, Ink::Faint},
                         {"Activations only", Look::HollowDots, Ink::Error}},
              .barBase = alone ? kOutput.worst : kOutput.best};
  std::vector<double> places;  // a layer keeps its place while results arrive
  places.reserve(model.layers.size());
  for (const Layer& layer : model.layers)
    places.push_back((places.empty() ? 0 : places.back()) + layer.quantizable);
  const auto add = [&](size_t series, size_t layer, std::optional<double> figure, std::string_view label) {
    if (!figure || std::isnan(*figure)) return;
    const double y = kOutput.placeOf(*figure);
    chart.series[series].add(places[layer], y, layer, std::string(label));
    chart.barBase =
        alone ? std::max(chart.barBase, y + kOutput.stub) : std::min(chart.barBase, y - kOutput.stub / 10);
  };
  std::map<size_t, std::pair<std::string, LayerSensitivity>> named;  // the chart may outlive the model
  for (const LayerSensitivity& result : results) {
    std::string_view name = model.layers[result.layer].title;
    named.try_emplace(result.layer, name, result);
    if (constexpr std::string_view kUsual = ".weight"; name.ends_with(kUsual))
      name.remove_suffix(kUsual.size());
    const auto [whole, weights, activations] = figuresOf(result);
    add(static_cast<size_t>(emphasisOf ? emphasisOf(result) : Emphasis::Plain), result.layer, whole, name);
    // A part that loses nothing has no mark, which would flatten all bars.
    if (weights < kOutput.best) add(3, result.layer, weights, {});
    if (activations < kOutput.best) add(4, result.layer, activations, {});
  }
  chart.describe = [named = std::move(named), alone](size_t layer) {
    return describeResult(named.at(layer).first, named.at(layer).second, alone);
  };
  return chart;
}

Chart frontierChart(std::span<const FrontierPoint* const> points, const FrontierPoint& current) {
  // A click finds the first of two points that coincide, so the current plan comes last.
  enum Kind : size_t { kLine, kSearched, kEstimated, kUniform, kCurrent };
  Chart chart{.x = {"File size", Axis::Unit::Bytes, true},
              .y = {kOutput.title},
              .series = {{},
                         {"Searched", Look::Dots, Ink::Original},
                         {"Estimated", Look::HollowDots, Ink::Original},
                         {"Uniform", Look::Squares, Ink::Faint},
                         {"This plan", Look::Diamond, Ink::Error}}};
  std::vector<std::string> texts;
  const auto add = [&](const FrontierPoint& point, Kind kind) {
    if (!std::isnan(figureOf(point))) {
      chart.series[kind].add(static_cast<double>(point.bytes), kOutput.placeOf(figureOf(point)), texts.size(),
                             kind == kUniform ? point.label : "");
    }
    texts.push_back(fmt::format("{}\n{}, {}{}", point.label, formatBytes(point.bytes),
                                kOutput.format(figureOf(point)),
                                kind == kSearched    ? " on the calibration samples"
                                : kind == kEstimated ? ", predicted from single layers"
                                                     : ""));
  };
  for (const FrontierPoint* point : points)
    add(*point, point->origin == FrontierPoint::Origin::Uniform ? kUniform
                : point->measured                               ? kSearched
                                                                : kEstimated);
  add(current, kCurrent);
  chart.series[kLine] = lineThroughBest(chart.series[kSearched]);
  chart.describe = [texts = std::move(texts)](size_t item) { return texts[item]; };
  return chart;
}

FrontierPoint currentPoint(const Estimate& estimate, const Quality* quality) {
  return {.label = "This plan",
          .bytes = estimate.fileBytes,
          .sqnrDb = quality ? quality->sqnrDb() : std::numeric_limits<double>::quiet_NaN()};
}

}  // namespace quantscope

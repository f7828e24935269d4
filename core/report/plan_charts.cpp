#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <map>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/report/charts.h"

namespace quantscope {
namespace {

using Look = Series::Look;

constexpr const char* kLayerAxis = "Layer, numbered as in the layer table";

// Decibels of loss. A figure beyond the first two is drawn there.
constexpr double kWorstDb = -20;
constexpr double kBestDb = 100;
constexpr double kStubDb = 3;  // the length of the shortest bar, so that it can be clicked

// Smooth metrics span orders of magnitude, so they are placed by the decibels of their loss.
bool isPlacedByLoss(const Metric& metric) {
  return metric.response != Metric::Response::Flips && metric.response != Metric::Response::None;
}

double placeOf(const MetricValue& figure) {
  if (isPlacedByLoss(*figure.metric)) return std::clamp(figure.decibels(), kWorstDb, kBestDb);
  return figure.metric->better == Metric::Better::Higher ? figure.value : -figure.value;
}

Axis axisFor(const MetricValue& figure) {
  if (figure.metric == &kSqnr) return {"Output SQNR, dB"};
  const auto labelAt = [figure](double place) {
    const Metric& metric = *figure.metric;
    if (isPlacedByLoss(metric))
      return metric.format(metric.valueAt(std::pow(10, -place / 10), figure.floatValue));
    const double value = metric.better == Metric::Better::Higher ? place : 0 - place;
    constexpr double kHair = 1e-9;
    return value < metric.least - kHair || value > metric.most + kHair ? std::string() : metric.format(value);
  };
  return {.title = std::string(figure.metric->title), .labelAt = labelAt};
}

std::string describeResult(const std::string& name, const LayerSensitivity& result, bool alone) {
  std::string text =
      fmt::format("{}\n{}\n{} with this layer {}: {}", printable(name), describe(result.scheme),
                  result.whole.steady.metric->title, alone ? "alone" : "spared", result.whole.text());
  if (result.weights) text += "\nIts weights only: " + result.weights->text();
  if (result.activations) text += "\nIts activations only: " + result.activations->text();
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
              .y = axisFor(results.empty() ? MetricValue() : results.front().whole.steady),
              .series = {{{}, Look::Bars, Ink::Quantized},  // these three in the order of Emphasis
                         {{}, Look::FaintBars, Ink::Quantized},
                         {{}, Look::Bars, Ink::Original},
                         {"Weights only", Look::Squares, Ink::Faint},
                         {"Activations only", Look::HollowDots, Ink::Error}},
              .barBase = alone ? kWorstDb : kBestDb};
  chart.y.reversed = alone;
  std::vector<double> places;  // a layer keeps its place while results arrive
  places.reserve(model.layers.size());
  for (const Layer& layer : model.layers)
    places.push_back((places.empty() ? 0 : places.back()) + layer.quantizable);
  const auto add = [&](size_t series, size_t layer, const Effect& effect, std::string_view label) {
    if (std::isnan(effect.decibels())) return;
    const double y = placeOf(effect.steady);
    chart.series[series].add(places[layer], y, layer, std::string(label));
    chart.barBase = alone ? std::max(chart.barBase, y + kStubDb) : std::min(chart.barBase, y - kStubDb / 10);
  };
  std::map<size_t, std::pair<std::string, LayerSensitivity>> named;  // the chart may outlive the model
  for (const LayerSensitivity& result : results) {
    std::string_view name = model.layers[result.layer].title;
    named.try_emplace(result.layer, name, result);
    if (constexpr std::string_view kUsual = ".weight"; name.ends_with(kUsual))
      name.remove_suffix(kUsual.size());
    if (!result.reached) continue;
    add(static_cast<size_t>(emphasisOf ? emphasisOf(result) : Emphasis::Plain), result.layer, result.whole,
        name);
    // A part that loses nothing has no mark, which would flatten all bars.
    if (result.weights && result.weights->decibels() < kBestDb) add(3, result.layer, *result.weights, {});
    if (result.activations && result.activations->decibels() < kBestDb)
      add(4, result.layer, *result.activations, {});
  }
  chart.describe = [named = std::move(named), alone](size_t layer) {
    return describeResult(named.at(layer).first, named.at(layer).second, alone);
  };
  return chart;
}

Chart frontierChart(std::span<const FrontierPoint* const> points, const FrontierPoint* current,
                    FrontierAxes axes) {
  // A click finds the first of two points that coincide, so the current plan comes last.
  enum Kind : size_t { kLine, kSearched, kEstimated, kUniform, kEdited, kKept, kCurrent };
  const auto measured = std::ranges::find_if(points, &FrontierPoint::measured);
  if (!current && measured == points.end()) return {"No plan has been measured yet."};
  const std::vector<MetricValue>& figures = (current ? current : *measured)->figures;
  const auto isCommon = [&](const MetricValue& figure) {
    return std::ranges::all_of(points, [&](const FrontierPoint* point) {
      return !point->measured || findValue(point->figures, *figure.metric);
    });
  };
  const auto common = std::ranges::find_if(figures, isCommon);
  const MetricValue* chosen = axes.up ? findValue(figures, *axes.up) : nullptr;
  const MetricValue headline = chosen ? *chosen : common == figures.end() ? MetricValue() : *common;
  const bool bySize = axes.across == &kMegabytes;
  Chart chart{
      .x = bySize ? Axis{"File size", Axis::Unit::Bytes, true} : Axis{std::string(axes.across->title)},
      .y = axisFor(headline),
      .series = {{},
                 {"Searched", Look::Dots, Ink::Original},
                 {"Predicted", Look::HollowDots, Ink::Original},
                 {"Uniform", Look::Squares, Ink::Faint},
                 {"Edited", Look::HollowDots, Ink::Quantized},
                 {"Kept", Look::Squares, Ink::Good},
                 {"This plan", Look::Diamond, Ink::Error}}};
  std::vector<std::string> texts;
  const auto add = [&](const FrontierPoint& point, Kind kind) {
    const MetricValue* found = findValue(point.figures, *headline.metric);
    const MetricValue figure = found ? *found : MetricValue{headline.metric};
    const MetricValue* cost = findValue(point.figures, *axes.across);
    if (!std::isnan(figure.value) && (bySize || (cost && !std::isnan(cost->value)))) {
      chart.series[kind].add(bySize ? static_cast<double>(point.bytes) : cost->value, placeOf(figure),
                             texts.size(), kind == kUniform || kind == kKept ? point.label : "");
    }
    texts.push_back(fmt::format("{}\n{}, {} {}{}", point.label, formatBytes(point.bytes),
                                inSentence(*figure.metric), formatValue(*figure.metric, figure.value),
                                kind == kEstimated ? ", predicted" : ""));
  };
  constexpr std::array kByOrigin{kUniform, kSearched, kKept, kEdited};
  for (const FrontierPoint* point : points)
    add(*point, point->measured ? kByOrigin.at(static_cast<size_t>(point->origin)) : kEstimated);
  if (current) add(*current, kCurrent);
  chart.series[kLine] = lineThroughBest(chart.series[kSearched]);
  chart.describe = [texts = std::move(texts)](size_t item) { return texts[item]; };
  return chart;
}

FrontierPoint currentPoint(const Estimate& estimate, const Quality* quality) {
  return {.label = "This plan",
          .bytes = estimate.fileBytes,
          .figures = quality ? quality->figures : std::vector<MetricValue>()};
}

}  // namespace quantscope

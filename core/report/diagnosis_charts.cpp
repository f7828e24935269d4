#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/report/charts.h"

namespace quantscope {
namespace {

using Look = Series::Look;

constexpr double kExactDb = 110;  // above lies only the rounding of float32, or a mask's huge values

}  // namespace

Chart errorPathChart(const Model& model, const ErrorPath& path,
                     std::span<const std::optional<ErrorMetrics>> own, std::span<const size_t> selection) {
  enum Kind : size_t { kAll, kResults, kOwn, kSelected };
  Chart chart{.x = {"Tensor, in graph order", Axis::Unit::Index},
              .y = {"SQNR, dB"},
              .series = {{"Every tensor", Look::Line, Ink::Faint},
                         {"After a layer", Look::Dots, Ink::Error},
                         {"The layer alone", Look::HollowDots, Ink::Original},
                         {{}, Look::Diamond, Ink::Quantized}}};
  std::vector<std::string> texts;
  const ErrorPath::Point* steepest = path.steepestFall();
  for (const ErrorPath::Point& point : path.points) {
    const size_t item = texts.size();
    const auto add = [&](Kind kind, double decibels, const std::string& label = {}) {
      if (decibels < kExactDb) chart.series[kind].add(item + 1.0, std::max(decibels, -kExactDb), item, label);
    };
    const double decibels = point.error.sqnrDb();
    const std::string& name = point.layer ? model.layers[*point.layer].title : point.tensor;
    std::string& text = texts.emplace_back(
        fmt::format("{}\nAfter this {}: {}", printable(name), printable(point.op), formatDecibels(decibels)));
    add(kAll, decibels);
    if (!point.layer) continue;
    add(kResults, decibels, &point == steepest ? name : "");
    if (std::ranges::binary_search(selection, *point.layer) && selection.size() < path.points.size() / 2 + 1)
      add(kSelected, decibels);
    if (*point.layer >= own.size() || !own[*point.layer]) continue;
    add(kOwn, own[*point.layer]->sqnrDb());
    text += "\nThe layer alone, on float inputs: " + formatDecibels(own[*point.layer]->sqnrDb());
  }
  if (chart.series[kAll].x.empty()) return {"No tensor differs from the float model's."};
  chart.describe = [texts = std::move(texts)](size_t item) { return texts[item]; };
  return chart;
}

std::string explainErrorPath(const Model& model, const ErrorPath& path) {
  std::string text = path.sample ? fmt::format("On sample {} alone.", *path.sample + 1)
                                 : fmt::format("On {}.", counted(path.sampleCount, "sample"));
  if (const ErrorPath::Point* steepest = path.steepestFall()) {
    text += fmt::format(" It falls most at {}, to {}.", printable(model.layers[*steepest->layer].title),
                        formatDecibels(steepest->error.sqnrDb()));
  }
  return path.cutShort.empty() ? text : text + " It ends early: " + path.cutShort;
}

Chart timeChart(const Model& model, const LayerTimes& times, std::span<const size_t> selection) {
  Chart chart{.x = {.unit = Axis::Unit::Named},
              .y = {"Time, ms"},
              .series = {{"Float", Look::FaintBars, Ink::Faint},
                         {"This plan", Look::Bars, Ink::Quantized, 0.5},
                         {{}, Look::Bars, Ink::Original, 0.5}}};
  std::vector<std::string> texts(model.layers.size());
  double place = 0;
  for (size_t i = 0; i < model.layers.size(); ++i) {
    if (!model.layers[i].quantizable) continue;
    const LayerTime& before = times.before[i];
    const LayerTime& after = times.after[i];
    chart.series[0].add(++place, before.milliseconds, i);
    chart.series[std::ranges::binary_search(selection, i) ? 2 : 1].add(place, after.milliseconds, i,
                                                                       model.layers[i].title);
    texts[i] = fmt::format("{}\nFloat: {} {}\nThis plan: {} {}", printable(model.layers[i].title),
                           formatLatency(before.milliseconds), printable(before.kernel),
                           formatLatency(after.milliseconds), printable(after.kernel));
  }
  chart.describe = [texts = std::move(texts)](size_t layer) { return texts[layer]; };
  return chart;
}

}  // namespace quantscope

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/report/charts.h"
#include "core/study/diagnose/layer_grid.h"

namespace quantscope {
namespace {

using Look = Series::Look;

constexpr double kExactDb = 110;     // above lies only the rounding of float32, or a mask's huge values
constexpr size_t kMostPoints = 400;  // more would merge into a band

// What leaves each block: the sum after its last layer, which is the residual, or else that layer's result.
Chart blockPathChart(const Model& model, const ErrorPath& path, std::span<const size_t> selection) {
  struct Block {
    std::string title;
    size_t lastLayer = 0;  // these two are points
    size_t end = 0;
    bool isBlamed = false;
    bool isSelected = false;
  };
  std::vector<Block> blocks;
  const std::optional<size_t> culprit = path.culprit();
  for (size_t i = 0; i < path.points.size(); ++i) {
    const ErrorPath::Point& point = path.points[i];
    if (!point.layer) {
      if (point.op == "Add" && !blocks.empty() && blocks.back().end == blocks.back().lastLayer)
        blocks.back().end = i;
      continue;
    }
    const auto [block, kind] = placeInBlocks(model.layers[*point.layer]);
    const std::string& title = block.empty() ? kind : block;
    if (blocks.empty() || blocks.back().title != title) blocks.push_back({title});
    Block& latest = blocks.back();
    latest.lastLayer = latest.end = i;
    latest.isBlamed |= point.layer == culprit;
    latest.isSelected |= std::ranges::binary_search(selection, *point.layer);
  }

  Chart chart{.x = {"Block, in graph order", Axis::Unit::Index},
              .y = {"SQNR, dB"},
              .series = {{{}, Look::Line, Ink::Faint},
                         {"After a block", Look::Dots, Ink::Error},
                         {{}, Look::Diamond, Ink::Quantized}}};
  std::map<size_t, std::string> texts;
  for (const Block& block : blocks) {
    const double decibels = std::max(path.points[block.end].error.sqnrDb(), -kExactDb);
    if (!(decibels < kExactDb)) continue;
    texts[block.lastLayer] =
        fmt::format("{}\nAfter it: {}", printable(block.title), formatDecibels(decibels));
    const auto place = static_cast<double>(texts.size());
    chart.series[0].add(place, decibels, block.lastLayer);
    chart.series[1].add(place, decibels, block.lastLayer, block.isBlamed ? block.title : "");
    if (block.isSelected) chart.series[2].add(place, decibels, block.lastLayer);
  }
  if (texts.empty()) return {"No tensor differs from the float model's."};
  chart.describe = [texts = std::move(texts)](size_t item) { return texts.at(item); };
  return chart;
}

}  // namespace

Chart errorPathChart(const Model& model, const ErrorPath& path,
                     std::span<const std::optional<ErrorMetrics>> own, std::span<const size_t> selection) {
  if (path.points.size() > kMostPoints) return blockPathChart(model, path, selection);
  enum Kind : size_t { kAll, kResults, kOwn, kSelected };
  Chart chart{.x = {"Tensor, in graph order", Axis::Unit::Index},
              .y = {"SQNR, dB"},
              .series = {{"Every tensor", Look::Line, Ink::Faint},
                         {"After a layer", Look::Dots, Ink::Error},
                         {"The layer alone", Look::HollowDots, Ink::Original},
                         {{}, Look::Diamond, Ink::Quantized}}};
  std::vector<std::string> texts;
  const std::optional<size_t> culprit = path.culprit();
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
    add(kResults, decibels, point.layer == culprit ? name : "");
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
  if (const std::optional<size_t> culprit = path.culprit(); culprit && !path.costs.empty()) {
    text += fmt::format(" By the gradients, {} causes the largest share of the error: {}.",
                        printable(model.layers[*culprit].title),
                        formatPercent(path.costs[*culprit].loss() / sumOf(path.costs).loss()));
  } else if (const ErrorPath::Point* steepest = culprit ? path.steepestFall() : nullptr) {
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

#include "core/report/diagnosis_tables.h"

#include <fmt/ranges.h>

#include <cmath>

#include "core/report/tabulator.h"

namespace quantscope {
namespace {

using enum FigureTable::Content;

std::vector<double> sqnrByLayer(const Model& model, const ErrorPath& path) {
  std::vector<double> decibels(model.layers.size(), NAN);
  for (const ErrorPath::Point& point : path.points) {
    if (point.layer) decibels[*point.layer] = point.error.sqnrDb();
  }
  return decibels;
}

std::string orBlank(double decibels) {
  return std::isnan(decibels) ? "" : formatDecibels(decibels);
}

}  // namespace

std::vector<double> sqnrAfterEach(std::span<const QuantizedLayer> layers, const Model& original,
                                  const ErrorPath& path) {
  const std::vector<double> byLayer = sqnrByLayer(original, path);
  std::vector<double> decibels(layers.size());
  std::ranges::transform(matchFloatLayers(layers, original), decibels.begin(),
                         [&](std::optional<size_t> match) { return match ? byLayer[*match] : NAN; });
  return decibels;
}

FigureTable quantizedLayerTable(std::span<const QuantizedLayer> layers, const Model* original,
                                const ErrorPath* path) {
  const auto matches =
      original ? matchFloatLayers(layers, *original) : std::vector<std::optional<size_t>>(layers.size());
  Tabulator rows(layers.size());
  rows.add("Quantized layer", Name,
           [&](size_t i) { return matches[i] ? original->layers[*matches[i]].title : layers[i].name; });
  rows.add("Op", Text, [&](size_t i) { return layers[i].op; });
  rows.add("Format", Text,
           [&](size_t i) { return layers[i].format + (layers[i].hasZeroPoints ? ", zero points" : ""); });
  rows.add("Scales per", Text, [&](size_t i) { return layers[i].granularity; });
  rows.add("Scales", Number, [&](size_t i) {
    const auto [low, high] = layers[i].scales;
    return layers[i].scaleCount == 0 ? ""
           : low == high             ? fmt::format("{:.3g}", low)
                                     : fmt::format("{:.3g} to {:.3g}", low, high);
  });
  rows.add("Activations", Text, [&](size_t i) { return layers[i].activations; });
  rows.add("Codes", Number, [&](size_t i) { return formatBytes(layers[i].bytes); });
  if (!original || !path) return rows.table;
  const std::vector<double> decibels = sqnrAfterEach(layers, *original, *path);
  rows.add("SQNR after it", Number, [&](size_t i) { return orBlank(decibels[i]); });
  return rows.table;
}

FigureTable explanationTable(const Model& model, const Explanation& explanation) {
  const std::vector<double> decibels = sqnrByLayer(model, explanation.path);
  const std::optional<LayerTimes>& times = explanation.times;
  Tabulator rows(model.layers.size(), [&](size_t i) {
    return model.layers[i].quantizable && (times || !std::isnan(decibels[i]));
  });
  rows.addIdentity(model);
  rows.add("SQNR after it", Number, [&](size_t i) { return orBlank(decibels[i]); });
  if (!times) return rows.table;
  rows.add("Float time", Number, [&](size_t i) { return formatLatency(times->before[i].milliseconds); });
  rows.add("Float kernel", Text, [&](size_t i) { return times->before[i].kernel; });
  rows.add("Time", Number, [&](size_t i) { return formatLatency(times->after[i].milliseconds); });
  rows.add("Kernel", Text, [&](size_t i) { return times->after[i].kernel; });
  return rows.table;
}

FigureTable brokenSampleTable(std::span<const Answers> samples) {
  if (samples.empty()) return {};
  const auto joinedLines = [](const Answer& answer) {
    return fmt::format("{}", fmt::join(answer.lines, "; "));
  };
  Tabulator rows(samples.size());
  rows.add("Worst samples", Text, [&](size_t i) { return samples[i].name; });
  rows.add("Context", Text, [&](size_t i) { return samples[i].context; });
  rows.add("Float answer", Text, [&](size_t i) { return joinedLines(samples[i].expected); });
  rows.add("Quantized answer", Text, [&](size_t i) { return joinedLines(samples[i].actual); });
  rows.add("Flipped", Text, [&](size_t i) { return samples[i].flipped ? "yes" : ""; });
  const Metric& metric = *samples.front().figure.metric;
  rows.add(std::string(metric.title), Number,
           [&](size_t i) { return formatValue(metric, samples[i].figure.value); });
  return rows.table;
}

std::vector<size_t> differingLayers(const Estimate& first, const Estimate& second) {
  std::vector<size_t> layers;
  for (size_t i = 0; i < first.layers.size(); ++i) {
    if (describe(first.layers[i].scheme) != describe(second.layers[i].scheme)) layers.push_back(i);
  }
  return layers;
}

FigureTable planDifferenceTable(const Model& model, const Estimate& first, const Estimate& second) {
  Tabulator rows(differingLayers(first, second));
  rows.add("Layer", Name, [&](size_t i) { return qualifiedName(model, i); });
  for (const auto& [letter, plan] : {std::pair{"A", &first}, {"B", &second}}) {
    const std::vector<LayerEstimate>& layers = plan->layers;
    rows.add(fmt::format("Scheme {}", letter), Text, [&](size_t i) { return describe(layers[i].scheme); });
    rows.add(fmt::format("Size {}", letter), Number, [&](size_t i) { return formatBytes(layers[i].bytes); });
    rows.add(fmt::format("Weights {}", letter), Number,
             [&](size_t i) { return formatDecibels(layers[i].error.sqnrDb()); });
  }
  return rows.table;
}

}  // namespace quantscope

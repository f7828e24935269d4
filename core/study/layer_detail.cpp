#include "core/study/layer_detail.h"

#include <algorithm>
#include <cmath>

#include "core/backend/backend.h"
#include "core/formats/convert.h"
#include "core/formats/tiles.h"
#include "core/quantize/quantizer.h"

namespace quantscope {
namespace {

constexpr int kBins = 200;

// Never empty, so that a tensor of one value still draws.
Interval drawable(Interval range) {
  if (range.high > range.low) return range;
  const float margin = range.low == 0 ? 1 : std::abs(range.low) / 2;
  return {range.low - margin, range.high + margin};
}

void describeClipping(LayerDetail& detail, std::span<const float> values, const Grid& grid) {
  if (grid.scales.empty()) return;
  const Tiling& tiling = grid.tiling;
  std::vector<Interval> reaches;
  for (int64_t i = 0; i < tiling.tileCount(); ++i) {
    detail.clip = hull(detail.clip.value_or(Interval{}), grid.reach(i));
    // A value that still rounds to the last code is not clipped.
    reaches.push_back({grid.reach(i).low - grid.step(i) / 2, grid.reach(i).high + grid.step(i) / 2});
  }
  int64_t clipped = 0;
  for (int64_t row = 0; row < tiling.rows; ++row) {
    const Interval* reach = &reaches[row / tiling.tileRows * tiling.tilesAcross()];
    for (int64_t column = 0; column < tiling.columns; column += tiling.tileColumns, ++reach) {
      const auto run = values.subspan(row * tiling.columns + column,
                                      std::min(tiling.tileColumns, tiling.columns - column));
      clipped +=
          std::ranges::count_if(run, [&](float value) { return value < reach->low || value > reach->high; });
    }
  }
  detail.clippedShare = static_cast<double>(clipped) / static_cast<double>(values.size());
}

std::vector<double> sqnrByChannel(std::span<const float> values, std::span<const float> errors,
                                  const ChannelLayout& layout) {
  std::vector<ErrorMetrics> sums(layout.channels);
  int64_t at = 0;
  for (int64_t outer = 0; outer < layout.outer; ++outer) {
    for (ErrorMetrics& sum : sums) {
      for (int64_t inner = 0; inner < layout.inner; ++inner, ++at) {
        sum.signal += static_cast<double>(values[at]) * values[at];
        sum.noise += static_cast<double>(errors[at]) * errors[at];
      }
    }
  }
  std::vector<double> decibels(sums.size());
  std::ranges::transform(sums, decibels.begin(), &ErrorMetrics::sqnrDb);
  return decibels;
}

}  // namespace

LayerDetail describeLayer(const AppliedPlan& applied, size_t layer, const Progress& progress) {
  const Encoding& encoding = applied.encoding;
  const Layer& stored = encoding.model->layers[layer];
  const PreparedLayer& prepared = encoding.prepared->layers[layer];
  const LayerEncoding& encoded = encoding.layers[layer];
  const ChannelLayout& layout = encoded.weight ? prepared.layout : stored.layout;
  const Tensor tensor = encoded.weight ? encoded.values.read() : toFloat32(stored.source.read());
  const std::span<const float> values = tensor.floats();
  Statistics statistics = computeStatistics(values, layout);
  LayerDetail detail{.channelRanges = std::move(statistics.channelRanges)};
  Interval range{static_cast<float>(statistics.min), static_cast<float>(statistics.max)};
  if (!encoded.weight) {
    detail.original = histogramOf(values, drawable(range), kBins);
    return detail;
  }

  progress.throwIfStopped();
  detail.isDraft = encoding.isDraft;
  detail.differsFromStored = prepared.differsFromStored || encoded.equalized;
  Tensor rounded = dequantize(encoded.weight->codes.read(), encoded.weight->grid);
  range = drawable(hull(range, extremes(rounded.floats())));
  detail.original = histogramOf(values, range, kBins);
  detail.quantized = histogramOf(rounded.floats(), range, kBins);

  progress.throwIfStopped();
  std::ranges::transform(rounded.floats(), values, rounded.fill<float>().begin(), std::minus());
  const auto largest = static_cast<float>(encoded.weight->error.maximum);
  detail.error = histogramOf(rounded.floats(), drawable({-largest, largest}), kBins);
  detail.channelSqnrDb = sqnrByChannel(values, rounded.floats(), layout);
  describeClipping(detail, values, encoded.weight->grid);
  return detail;
}

std::vector<FormatTrial> tryEveryFormat(const Model& model, const Plan& plan, size_t layer,
                                        const Progress& progress) {
  const Layer& stored = model.layers[layer];
  const Tensor tensor = toFloat32(stored.source.read());
  const bool usable = stored.quantizable && !std::isnan(extremes(tensor.floats()).low);
  std::vector<FormatTrial> trials;
  for (const FormatInfo& format : formatTable()) {
    progress.throwIfStopped();
    if (!usable && format.coding != Coding::Kept) continue;
    FormatTrial& trial = trials.emplace_back(FormatTrial{plan.schemeOf(stored), stored.source.byteSize()});
    trial.scheme.format = format.format;
    trial.allowed = constrain(trial.scheme, findTarget(plan.target)).format == format.format;
    if (format.coding == Coding::Kept) continue;
    const Grid grid = chooseGrid(tensor.floats(), tile(stored.layout, trial.scheme.granularity),
                                 gridSettingsOf(trial.scheme));
    trial.bytes = storedBytes(grid);
    trial.error = quantize(tensor.floats(), grid).error;
  }
  std::ranges::stable_sort(trials, std::greater(),
                           [](const FormatTrial& trial) { return infoOf(trial.scheme.format).bits; });
  return trials;
}

std::vector<std::optional<InputActivations>> describeActivations(const Workspace& workspace,
                                                                 const Progress& progress) {
  const Quantizer& quantizer = workspace.quantizer();
  std::vector<std::optional<InputActivations>> inputs(workspace.model().layers.size());
  const auto calibration = quantizer.calibrator().calibration(progress);
  if (!calibration->notRun.empty()) return inputs;
  const auto prepared = quantizer.preparer().prepare(Preparation::forCalibration(), progress);
  const Samples& samples = quantizer.calibrator().samples();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (prepared->layers[i].products.empty()) continue;
    const std::string& name = prepared->layers[i].products.front().input();
    inputs[i] = {name, calibration->values.at(name).distribution.statistics(), samples.count(),
                 samples.synthetic};
    inputs[i]->spread = inputs[i]->statistics.channelSpread();
  }
  return inputs;
}

std::optional<Interval> activationClip(const AppliedPlan& applied, size_t layer) {
  const Encoding& encoding = applied.encoding;
  const std::vector<Product>& products = encoding.prepared->layers[layer].products;
  const QdqPair* qdq = products.empty() ? nullptr : encoding.inputOf(products.front());
  return qdq ? std::optional(qdq->covered) : std::nullopt;
}

}  // namespace quantscope

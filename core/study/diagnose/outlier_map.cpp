#include "core/study/diagnose/outlier_map.h"

#include <cmath>

#include "core/calibrate/tapper.h"
#include "core/calibrate/unfold.h"
#include "core/formats/convert.h"
#include "core/formats/tiles.h"
#include "core/quantize/quantizer.h"
#include "core/run/subset.h"

namespace quantscope {
namespace {

constexpr int64_t kHistogramSamples = 16;
constexpr int kChannelBins = 128;

OutlierMap::Row rowOf(size_t layer, std::vector<float> reaches) {
  std::vector<float> live = reaches;
  std::erase_if(live, [](float reach) { return !(reach > 0); });
  const auto middle = live.begin() + (std::ssize(live) - 1) / 2;
  if (!live.empty()) std::ranges::nth_element(live, middle);
  return {layer, std::move(reaches), live.empty() ? 0 : *middle};
}

// Calls visit(channel, weight) for each weight of a dense layer.
void forEachWeight(const PreparedLayer& layer, const auto& visit) {
  const Tensor values = toFloat32(layer.values.read());
  const auto [outer, channels, inner] = layer.layout;
  const Product& product = layer.products.front();
  const float* weight = values.floats().data();
  for (int64_t run = 0; run < outer * channels; ++run) {
    const int64_t group = run % channels * product.groups / channels;
    const int64_t first = (group * outer + run / channels) * inner;
    for (int64_t i = 0; i < inner; ++i) visit((first + i) / product.taps, *weight++);
  }
}

std::vector<float> activationsOf(const Workspace& workspace, size_t layer, size_t channel,
                                 const Progress& progress) {
  const Preparer& preparer = workspace.quantizer().preparer();
  const auto prepared = preparer.prepare(Preparation::forCalibration(), progress);
  const Product& product = prepared->layers[layer].products.front();
  const Subset subset = Subset::of(*workspace.data().calibration, Subset::Role::Test, {kHistogramSamples});
  std::vector<std::vector<float>> parts(subset.count());
  const auto collect = [&](int64_t i, const std::string& /*name*/, const Tensor& tensor) {
    const auto [outer, channels, inner] = layoutOf(tensor.shape(), product.trailingAxes);
    for (int64_t row = 0; row < outer; ++row)
      std::ranges::copy(tensor.floats().subspan((row * channels + channel % channels) * inner, inner),
                        std::back_inserter(parts[i]));
  };
  tapFloatModel(preparer.runner(), *prepared, {product.input()}, subset, {.onTap = collect}, {}, progress);
  std::vector<float> values;
  for (const std::vector<float>& part : parts) values.insert(values.end(), part.begin(), part.end());
  return values;
}

}  // namespace

size_t OutlierMap::Row::widest(size_t first, size_t end) const {
  return std::max_element(reaches.begin() + first, reaches.begin() + std::min(end, reaches.size())) -
         reaches.begin();
}

OutlierMap mapActivationOutliers(std::span<const std::optional<InputActivations>> inputs) {
  OutlierMap map;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i] || inputs[i]->statistics.channelRanges.empty()) continue;
    std::vector<float> reaches(inputs[i]->statistics.channelRanges.size());
    std::ranges::transform(inputs[i]->statistics.channelRanges, reaches.begin(), reachOf);
    map.rows.push_back(rowOf(i, std::move(reaches)));
  }
  return map;
}

OutlierMap mapWeightOutliers(const Workspace& workspace, const Progress& progress) {
  const auto prepared = workspace.quantizer().preparer().prepare({}, progress);
  OutlierMap map{OutlierMap::Of::Weights};
  Stage stage(progress, "Reading weights", std::ssize(prepared->layers));
  for (size_t i = 0; i < prepared->layers.size(); ++i) {
    stage.advance();
    const PreparedLayer& layer = prepared->layers[i];
    if (!layer.dense || layer.values.size() == 0) continue;
    const Product& product = layer.products.front();
    std::vector<float> reaches(product.groups * layer.layout.outer * layer.layout.inner / product.taps);
    forEachWeight(layer, [&](int64_t channel, float weight) {
      reaches[channel] = std::max(reaches[channel], std::abs(weight));
    });
    map.rows.push_back(rowOf(i, std::move(reaches)));
  }
  return map;
}

Histogram channelHistogram(const Workspace& workspace, OutlierMap::Of of, size_t layer, size_t channel,
                           const Progress& progress) {
  std::vector<float> values;
  if (of == OutlierMap::Of::Activations) {
    values = activationsOf(workspace, layer, channel, progress);
  } else {
    forEachWeight(workspace.quantizer().preparer().prepare({}, progress)->layers[layer],
                  [&](size_t each, float weight) {
                    if (each == channel) values.push_back(weight);
                  });
  }
  std::erase_if(values, [](float value) { return !std::isfinite(value); });
  return values.empty() ? Histogram() : histogramOf(values, extremes(values), kChannelBins);
}

}  // namespace quantscope

#include "core/quantize/placement/input_rounding.h"

#include <cmath>
#include <map>

#include "core/backend/onnxruntime.h"
#include "core/grids/codes.h"

namespace quantscope {
namespace {

Tensor roundedInBlocks(const Tensor& value) {
  if (std::isnan(extremes(value.floats()).low)) return value;
  const int64_t width = value.shape().back();
  const Grid grid =
      chooseGrid(value.floats(), {value.size() / width, width, 1, packedBlockSize({}, width)}, {});
  return dequantize(quantize(value.floats(), grid).codes, grid);
}

}  // namespace

Perturbation inputRounding(const Product& product) {
  return {{product.node->output(0), 0, product.input()}, fingerprint("blocks"), 0, roundedInBlocks};
}

std::set<size_t> layersThatBearRounding(const GainMeter& meter, const Preparer& preparer,
                                        const Samples& samples, const Judging& judging,
                                        const Progress& progress) {
  const auto isInDoubt = [](const PreparedLayer& layer) {
    return layer.packable && !layer.afterNormalization;
  };
  if (samples.synthetic || !preparer.whyNotRunnable(samples, progress).empty()) return {};

  const auto folded = preparer.prepare(Preparation::forCalibration(), progress);
  GainRequest request{judging};
  std::vector<size_t> owners;
  for (size_t i = 0; i < folded->layers.size(); ++i) {
    const PreparedLayer& layer = folded->layers[i];
    if (!isInDoubt(layer)) continue;
    for (const Product& product : layer.products) {
      request.perturbations.push_back(inputRounding(product));
      owners.push_back(i);
    }
  }
  if (owners.empty()) return {};

  const auto gains = meter.measure(request, progress);
  std::map<size_t, double> losses;
  for (size_t i = 0; i < owners.size(); ++i) {
    const LayerGains& own = gains->layers[owners[i]];
    if (own.isKnown && own.isReached()) losses[owners[i]] += gains->perturbations[i];
  }
  std::vector<std::pair<size_t, double>> ranked(losses.begin(), losses.end());
  std::ranges::stable_sort(ranked, {}, &std::pair<size_t, double>::second);
  double spent = 0;
  std::set<size_t> layers;
  for (const auto& [layer, loss] : ranked) {
    spent += loss;
    if (spent <= kHarmlessLoss) layers.insert(layer);
  }
  return layers;
}

}  // namespace quantscope

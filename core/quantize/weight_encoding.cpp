#include "core/quantize/weight_encoding.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/formats/convert.h"
#include "core/formats/tiles.h"
#include "core/grids/multipliers.h"
#include "core/precision/float_graph.h"
#include "core/quantize/algorithms/saturation.h"
#include "core/runtime/remembered.h"
#include "core/tensor/spill.h"

namespace quantscope {
namespace {

Fingerprint identityOf(const GridSettings& settings) {
  return fingerprint(settings.format, settings.symmetric, settings.reducedRange, settings.range.kind,
                     settings.range.parameter, settings.preferHalfScales,
                     settings.multiplesWithin.has_value());
}

int64_t cachedBytes(const EncodedWeight& weight, bool holdsCodes) {
  const int64_t grid = 4 * (std::ssize(weight.grid.scales) + std::ssize(weight.grid.zeroPoints));
  return 1024 + (holdsCodes ? grid + weight.codes.byteSize() : 2 * grid);
}

// For a grid with one tile a channel, or one in all.
std::vector<bool> liveTiles(std::span<const float> values, const Tiling& tiling) {
  std::vector<bool> live(tiling.tileCount());
  for (int64_t start = 0; start < std::ssize(values); start += tiling.tileColumns) {
    const int64_t tile = start % tiling.columns / tiling.tileColumns;
    if (!live[tile])
      live[tile] = std::ranges::any_of(values.subspan(start, tiling.tileColumns), std::identity());
  }
  return live;
}

// An EncodedWeight as the disk cache holds it.
struct KeptWeight {
  EncodedWeight weight;
  Tensor codes;

  template <class Archive>
  void serialize(Archive& archive) {
    Grid& grid = weight.grid;
    archive(grid.format, grid.tiling, grid.lowestCode, grid.highestCode, grid.scales, grid.zeroPoints,
            grid.halfScales, grid.channelScales, grid.layout, codes, weight.error, weight.outputShift,
            weight.outputNoise, weight.fittedSamples);
  }
};

EncodedWeight withCodes(KeptWeight kept, Fingerprint identity, bool inMemory) {
  if (!inMemory) spill({&kept.codes, 1});
  kept.weight.codes = keptCodes(kept.codes, identity);
  return std::move(kept.weight);
}

}  // namespace

GridSettings gridSettingsOf(const Scheme& scheme) {
  return {.format = scheme.format,
          .symmetric = scheme.isSymmetric(),
          .reducedRange = scheme.reducedRange,
          .range = scheme.weightRange(),
          .preferHalfScales =
              scheme.granularity.kind == Granularity::Kind::Block ||
              (scheme.granularity.kind == Granularity::Kind::Channel && infoOf(scheme.format).bits < 8)};
}

int64_t storedBytes(const Grid& grid) {
  const FormatInfo& format = infoOf(grid.format);
  const auto codes = static_cast<double>(grid.tiling.rows * grid.tiling.columns);
  const int zeroPointBits = format.bits == 4 ? 4 : bitsOf(format.codeType);
  const int64_t multipliers = grid.channelScales.empty() ? 0 : std::ssize(grid.scales);
  return std::llround(std::ceil(codes * format.bits / 8)) + multipliers +
         std::ssize(grid.kernelScales()) * (grid.halfScales ? 2 : 4) +
         (std::ssize(grid.zeroPoints) * zeroPointBits + 7) / 8;
}

TensorSource scaledWeights(const TensorSource& values, const ChannelLayout& layout,
                           const WeightScaling& scaling) {
  const auto read = [values, layout, scaling] {
    Tensor plain = toFloat32(values.read());
    if (scaling.inputs.empty() && scaling.outputs.empty()) return plain;
    Tensor scaled(ElementType::Float32, plain.shape());
    const auto [outer, channels, inner] = layout;
    const int64_t groups = std::ssize(scaling.inputs) / (outer * inner);
    const float* in = plain.floats().data();
    float* out = scaled.fill<float>().data();
    for (int64_t o = 0; o < outer; ++o) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const float divisor = scaling.outputs.empty() ? 1 : scaling.outputs[channel];
        const float* factors =
            groups ? &scaling.inputs[(channel * groups / channels * outer + o) * inner] : nullptr;
        for (int64_t i = 0; i < inner; ++i) *out++ = *in++ * (factors ? factors[i] : 1) / divisor;
      }
    }
    return scaled;
  };
  const Fingerprint identity = fingerprint(values.identity, contentFingerprint<float>(scaling.inputs),
                                           contentFingerprint<float>(scaling.outputs));
  return {ElementType::Float32, values.shape, identity, read};
}

TensorSource keptCodes(const Tensor& codes, Fingerprint identity) {
  return {codes.type(), codes.shape(), identity, [codes] { return codes; }};
}

GridSettings WeightRequest::gridSettings() const {
  GridSettings settings = gridSettingsOf(scheme);
  if (!widened) return settings;
  settings.preferHalfScales = false;  // an int32 bias may need to raise them
  if (scheme.granularity.kind == Granularity::Kind::Block) settings.multiplesWithin = layout;
  return settings;
}

Grid WeightRequest::plainGrid(std::span<const float> floats) const {
  const Tiling tiling = tile(layout, scheme.granularity);
  const GridSettings settings = gridSettings();
  Grid grid = sharedRange ? gridFor(*sharedRange, tiling, settings) : chooseGrid(floats, tiling, settings);
  if (sharedPairSums || pairedTaps) {
    widenAgainstSaturation(
        grid, sharedPairSums ? std::vector{*sharedPairSums} : pairSums(floats, layout, *pairedTaps),
        settings.symmetric);
  }
  return grid;
}

Fingerprint WeightRequest::identity() const {
  const Interval shared = sharedRange.value_or(Interval{1, -1});
  const Interval sums = sharedPairSums.value_or(Interval{1, -1});
  const Fingerprint key = fingerprint(values.identity, identityOf(gridSettings()), layout.channels,
                                      layout.inner, scheme.granularity.kind, scheme.granularity.blockSize,
                                      shared.low, shared.high, sums.low, sums.high, pairedTaps.value_or(0));
  return scheme.rounding == Rounding::Nearest
             ? key
             : fingerprint(key, contentFingerprint<float>(inputFactors), owner, upstream, guidance, fit);
}

WeightEncoder::Result WeightEncoder::find(const WeightRequest& request) const {
  const Fingerprint key = request.identity();
  if (Result found = weights_.find(key); found || request.upstream == 0) return found;
  std::optional<KeptWeight> kept = recall<KeptWeight>(key);
  if (!kept) return nullptr;
  EncodedWeight weight = withCodes(std::move(*kept), key, keepCodes_);
  const int64_t bytes = cachedBytes(weight, keepCodes_);
  return weights_.insert(key, std::move(weight), bytes);
}

WeightEncoder::Result WeightEncoder::encode(const WeightRequest& request, const Rounder& rounder,
                                            const Progress& progress) const {
  return weights_.get(
      request.identity(), [&] { return compute(request, rounder, progress); },
      [&](const EncodedWeight& weight) { return cachedBytes(weight, keepCodes_); });
}

EncodedWeight WeightEncoder::compute(const WeightRequest& request, const Rounder& rounder,
                                     const Progress& progress) const {
  progress.throwIfStopped();
  const Tensor tensor = request.values.read();
  const std::span<const float> values = tensor.floats();
  const auto [low, high] = extremes(values);
  if (std::isnan(low)) return {.problem = EncodedWeight::Problem::NotFinite};
  if (request.scheme.format == Format::Fp16 && std::max(-low, high) > kLargestHalf) {
    return {.problem = EncodedWeight::Problem::Overflow};
  }

  if (rounder) {
    KeptWeight kept{rounder(values)};
    kept.codes = kept.weight.codes.read();
    if (request.upstream != 0) remember(request.identity(), kept);
    return withCodes(std::move(kept), request.identity(), keepCodes_);
  }
  Grid grid = request.plainGrid(values);
  progress.throwIfStopped();
  const Quantized quantized = quantize(values, grid);
  TensorSource codes = keptCodes(quantized.codes, request.identity());
  if (!keepCodes_)
    codes.read = [source = request.values, grid] { return quantize(source.read().floats(), grid).codes; };
  return {.grid = std::move(grid), .codes = std::move(codes), .error = quantized.error};
}

WeightEncoder::Result WeightEncoder::withScalesFor(const Result& weight, const TensorSource& values,
                                                   const std::vector<float>& least) const {
  const Fingerprint key = fingerprint(weight->codes.identity, contentFingerprint<float>(least));
  const auto rescale = [&] {
    EncodedWeight result = *weight;
    const Tensor rounded = dequantize(weight->codes.read(), weight->grid);
    std::vector<float> scales = weight->grid.kernelScales();
    const bool inBlocks = !weight->grid.channelScales.empty();
    const std::vector<bool> live =
        liveTiles(rounded.floats(), inBlocks ? tile(weight->grid.layout, {}) : weight->grid.tiling);
    const float finest = std::ranges::min(scales);
    for (size_t i = 0; i < least.size(); ++i) scales[i] = std::max(least[i], live[i] ? scales[i] : finest);
    setKernelScales(result.grid, std::move(scales));
    if (result.grid.scales == weight->grid.scales) return result;
    result.codes = keptCodes(quantize(rounded.floats(), result.grid).codes, key);
    result.error =
        measureError(values.read().floats(), dequantize(result.codes.read(), result.grid).floats());
    return result;
  };
  return weights_.get(
      key, rescale, [&](const EncodedWeight& made) { return cachedBytes(made, made.codes.identity == key); });
}

WeightEncoder::Result WeightEncoder::withShiftFor(const Result& weight, const TensorSource& values,
                                                  const ChannelLayout& layout,
                                                  const std::vector<float>& means) const {
  const auto measure = [&] {
    EncodedWeight result = *weight;
    const Tensor exact = values.read();
    const Tensor rounded = dequantize(weight->codes.read(), weight->grid);
    const auto [outer, channels, inner] = layout;
    const int64_t groups = std::ssize(means) / (outer * inner);
    const float* before = exact.floats().data();
    const float* after = rounded.floats().data();
    result.outputShift.resize(channels);
    for (int64_t o = 0; o < outer; ++o) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const float* mean = &means[(channel * groups / channels * outer + o) * inner];
        for (int64_t i = 0; i < inner; ++i) result.outputShift[channel] += (*after++ - *before++) * mean[i];
      }
    }
    return result;
  };
  return weights_.get(fingerprint(weight->codes.identity, "shift", contentFingerprint<float>(means)), measure,
                      [](const EncodedWeight& made) { return cachedBytes(made, false); });
}

std::optional<Interval> WeightEncoder::wholeRange(const TensorSource& values, const Scheme& scheme) const {
  const GridSettings settings = gridSettingsOf(scheme);
  return *ranges_.get(fingerprint(values.identity, identityOf(settings)), [&]() -> std::optional<Interval> {
    const Tensor tensor = values.read();
    const Interval all = extremes(tensor.floats());
    if (std::isnan(all.low)) return std::nullopt;
    if (settings.range.kind == RangeMethod::Kind::MinMax) return all;
    const Tiling whole = tile({.inner = tensor.size()}, {Granularity::Kind::Tensor});
    const Interval reach = chooseGrid(tensor.floats(), whole, settings).reach(0);
    return settings.symmetric ? Interval{-reach.high, reach.high} : reach;
  });
}

Interval WeightEncoder::wholePairSums(const WeightRequest& request) const {
  return **ranges_.get(fingerprint(request.values.identity, "pairs", *request.pairedTaps), [&] {
    const Tensor tensor = request.values.read();
    if (std::isnan(extremes(tensor.floats()).low)) return std::optional(Interval());  // it will stay float
    const std::vector<Interval> sums = pairSums(tensor.floats(), request.layout, *request.pairedTaps);
    return std::optional(std::accumulate(sums.begin(), sums.end(), Interval(), hull));
  });
}

}  // namespace quantscope

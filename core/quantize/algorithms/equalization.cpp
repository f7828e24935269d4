// Cross-layer equalization and SmoothQuant. One grid serves all of an activation's channels, so quiet ones
// get few of its steps. Dividing each by a power of its range gives them more, and leaves the weights that
// read them less even. This picks the power from the measured ranges and mean squares.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/formats/tiles.h"
#include "core/quantize/algorithms/algorithm.h"
#include "core/quantize/gain_steps.h"

namespace quantscope {
namespace {

// Short of 1, so that a channel which was quiet on the samples keeps room to be louder later.
constexpr std::array kPowers{0.25F, 0.5F, 0.75F};
// Nothing tells how much each channel matters where no weights read the pair, so take the middle way.
constexpr float kBlindPower = 0.5F;
constexpr float kQuietest = 1e-3F;  // of the loudest channel
// Once evened out, many channels reach near the grid's ends, and on new data some would pass them.
constexpr float kHeadroom = 1.25F;
constexpr double kSteadyPeaks = 2;  // a channel's greatest value over that of its average sample
constexpr double kFreeGain = 1.1;
constexpr double kGainWorthANode = 2;

struct Reader {
  const PreparedLayer* layer;
  Scheme scheme;
};

struct Case {
  const Distribution* distribution;
  Interval covered;
  std::vector<Reader> readers;
  bool free = false;  // what makes the value takes up the factors, so no node is added
};

// A channel that few samples excite has not shown its range, and one that none did has shown nothing.
double likelyReach(float reach, const Distribution::ChannelMeans& means) {
  if (means.peak <= 0) return std::numeric_limits<double>::infinity();
  return reach * std::max(1.0, reach / means.peak / kSteadyPeaks);
}

Equalization withPower(const Case& input, float power) {
  Equalization result;
  const float loudest = reachOf(input.covered);
  const auto means = input.distribution->channelMeans();
  for (size_t i = 0; i < means.size(); ++i) {
    const Interval& channel = input.distribution->channelRanges()[i];
    const Interval range{std::clamp(channel.low, input.covered.low, input.covered.high),
                         std::clamp(channel.high, input.covered.low, input.covered.high)};
    const auto share = static_cast<float>(std::min(1.0, likelyReach(reachOf(range), means[i]) / loudest));
    const float factor = std::pow(std::max(share, kQuietest), power);
    result.factors.push_back(factor);
    result.span = {std::min(result.span.low, range.low / factor),
                   std::max(result.span.high, range.high / factor)};
  }
  return result;
}

double square(double x) {
  return x * x;
}

// The variance that rounding adds to an activation channel, in its own units.
double roundingNoise(const Equalization& choice, size_t channel) {
  return square((choice.span.high - choice.span.low) / 255 * choice.factors[channel]) / 12;
}

// The noise in a reader's outputs, from rounding its input and from rounding its weights.
double noiseThrough(const Reader& reader, std::span<const float> weights, const Equalization& choice,
                    std::span<const Distribution::ChannelMeans> means) {
  const auto [outer, channels, inner] = reader.layer->layout;
  const Product& product = reader.layer->products.front();
  const int64_t perGroup = std::ssize(choice.factors) / product.groups;
  std::vector<double> gain(choice.factors.size());
  std::vector<float> largest(channels);
  const float* weight = weights.data();
  for (int64_t o = 0; o < outer; ++o) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      int64_t input = channel * product.groups / channels * perGroup + o;
      for (int64_t i = 0; i < inner; i += product.taps, ++input) {
        for (int64_t tap = 0; tap < product.taps; ++tap, ++weight) {
          gain[input] += square(*weight);
          largest[channel] = std::max(largest[channel], std::abs(*weight) * choice.factors[input]);
        }
      }
    }
  }

  double noise = 0;
  std::vector<double> power(product.groups);
  for (size_t input = 0; input < gain.size(); ++input) {
    noise += gain[input] * roundingNoise(choice, input);
    power[input / perGroup] +=
        static_cast<double>(product.taps) * means[input].square / square(choice.factors[input]);
  }
  if (reader.scheme.granularity.kind == Granularity::Kind::Tensor)
    std::ranges::fill(largest, std::ranges::max(largest));
  const double steps = std::exp2(infoOf(reader.scheme.format).bits - 1);
  for (int64_t channel = 0; channel < channels; ++channel) {
    noise += square(largest[channel] / steps) / 12 * power[channel * product.groups / channels];
  }
  return noise;
}

Equalization choose(const Case& input) {
  if (reachOf(input.covered) <= 0) return {.span = input.covered};
  const auto means = input.distribution->channelMeans();
  std::vector<Tensor> weights;
  weights.reserve(input.readers.size());
  for (const auto& reader : input.readers) weights.push_back(reader.layer->values.read());
  const auto noiseOf = [&](const Equalization& choice) {
    double noise = 0;
    for (size_t i = 0; i < weights.size(); ++i)
      noise += noiseThrough(input.readers[i], weights[i].floats(), choice, means);
    for (size_t i = 0; weights.empty() && i < choice.factors.size(); ++i) noise += roundingNoise(choice, i);
    return noise;
  };

  Equalization best{.span = input.covered};
  double least = noiseOf(withPower(input, 0)) / (input.free ? kFreeGain : kGainWorthANode);
  for (const float power : kPowers) {
    if (input.readers.empty() && power != kBlindPower) continue;
    Equalization choice = withPower(input, power);
    if (const double noise = noiseOf(choice); noise < least) {
      least = noise;
      best = std::move(choice);
    }
  }
  if (!best.factors.empty()) best.span = {kHeadroom * best.span.low, kHeadroom * best.span.high};
  return best;
}

// Every weight that touches the pair must be free to take up the factors.
bool canEqualize(const QdqPair& qdq, const Observed& seen, const Encoding& encoding) {
  if (!qdq.bytes.empty() || bitsOf(codeTypeOf(qdq.type)) > 8) return false;
  const PreparedModel& model = *encoding.prepared;
  const auto isFree = [&](size_t index) {
    const PreparedLayer& layer = model.layers[index];
    return layer.dense && model.index.soleReader(encoding.model->layers[index].value) &&
           encoding.layers[index].scheme.scaleGroup.empty() &&
           layer.products.front().trailingAxes == seen.trailingAxes;
  };
  if (qdq.writer) {
    const Product& product = model.layers[*qdq.writer].products.front();
    if (!isFree(*qdq.writer) || product.addsOtherThanBias() ||
        (product.clamp && !isOp(*product.clamp, "Relu")))
      return false;
  }
  return seen.distribution.channelRanges().size() > 1 && std::ranges::all_of(qdq.readers, isFree);
}

void equalize(QdqPair& qdq, const Observed& seen, const Encoding& encoding, Cache<Equalization>& known) {
  const PreparedModel& model = *encoding.prepared;
  Case input{.distribution = &seen.distribution, .covered = qdq.covered};
  qdq.trailingAxes = *seen.trailingAxes;
  input.free = qdq.writer ? model.index.uses(qdq.value).size() == qdq.readers.size() &&
                                !model.index.isOutput(qdq.value)
                          : qdq.trailingAxes == 0 && !gainSteps(qdq, model).empty();
  Fingerprint key = fingerprint(seen.identity, qdq.covered.low, qdq.covered.high, input.free);
  for (const size_t layer : qdq.readers) {
    const Reader& reader =
        input.readers.emplace_back(Reader{&model.layers[layer], encoding.layers[layer].scheme});
    key =
        fingerprint(key, reader.layer->values.identity, reader.scheme.format, reader.scheme.granularity.kind);
  }
  const auto evened = known.get(
      key, [&] { return choose(input); },
      [](const Equalization& result) { return 4 * std::ssize(result.factors); });
  qdq.factors = evened->factors;
  qdq.params = activationParams(evened->span, qdq.type, encoding.backend());
}

}  // namespace

void equalizeChannels(Encoding& encoding, const AlgorithmContext& context) {
  if (!encoding.target->equalize || encoding.pairs.empty()) return;
  const auto calibration = context.calibrator.calibration(context.progress);
  for (const std::shared_ptr<QdqPair>& qdq : encoding.pairs) {
    if (!qdq->onlyAmongLayers) continue;
    const Observed& seen = calibration->values.at(qdq->value);
    if (canEqualize(*qdq, seen, encoding)) equalize(*qdq, seen, encoding, context.equalizations);
  }
}

}  // namespace quantscope

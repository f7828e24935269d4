#include "core/quantize/algorithms/equalizer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/formats/tiles.h"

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

// A channel that few samples excite has not shown its range, and one that none did has shown nothing.
double likelyReach(float reach, const Distribution::ChannelMeans& means) {
  if (means.peak <= 0) return std::numeric_limits<double>::infinity();
  return reach * std::max(1.0, reach / means.peak / kSteadyPeaks);
}

Equalizer::Result withPower(const Equalizer::Case& input, float power) {
  Equalizer::Result result;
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
double roundingNoise(const Equalizer::Result& choice, size_t channel) {
  return square((choice.span.high - choice.span.low) / 255 * choice.factors[channel]) / 12;
}

// The noise in a reader's outputs, from rounding its input and from rounding its weights.
double noiseThrough(const Equalizer::Reader& reader, std::span<const float> weights,
                    const Equalizer::Result& choice, std::span<const Distribution::ChannelMeans> means) {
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

Equalizer::Result choose(const Equalizer::Case& input) {
  if (reachOf(input.covered) <= 0) return {.span = input.covered};
  const auto means = input.distribution->channelMeans();
  std::vector<Tensor> weights;
  weights.reserve(input.readers.size());
  for (const auto& reader : input.readers) weights.push_back(reader.layer->values.read());
  const auto noiseOf = [&](const Equalizer::Result& choice) {
    double noise = 0;
    for (size_t i = 0; i < weights.size(); ++i)
      noise += noiseThrough(input.readers[i], weights[i].floats(), choice, means);
    for (size_t i = 0; weights.empty() && i < choice.factors.size(); ++i) noise += roundingNoise(choice, i);
    return noise;
  };

  Equalizer::Result best{.span = input.covered};
  double least = noiseOf(withPower(input, 0)) / (input.free ? kFreeGain : kGainWorthANode);
  for (const float power : kPowers) {
    if (input.readers.empty() && power != kBlindPower) continue;
    Equalizer::Result choice = withPower(input, power);
    if (const double noise = noiseOf(choice); noise < least) {
      least = noise;
      best = std::move(choice);
    }
  }
  if (!best.factors.empty()) best.span = {kHeadroom * best.span.low, kHeadroom * best.span.high};
  return best;
}

}  // namespace

std::shared_ptr<const Equalizer::Result> Equalizer::equalize(const Case& input) const {
  Fingerprint key = fingerprint(input.identity, input.covered.low, input.covered.high, input.free);
  for (const Reader& reader : input.readers) {
    key =
        fingerprint(key, reader.layer->values.identity, reader.scheme.format, reader.scheme.granularity.kind);
  }
  return results_.get(
      key, [&] { return choose(input); },
      [](const Result& result) { return 4 * std::ssize(result.factors); });
}

std::vector<float> spreadOverTaps(const std::vector<float>& factors, const Product& product) {
  std::vector<float> spread;
  for (const float factor : factors) spread.insert(spread.end(), product.taps, factor);
  return spread;
}

}  // namespace quantscope

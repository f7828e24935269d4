#include "core/study/weight_prices.h"

#include <numeric>

#include "core/formats/convert.h"
#include "core/grids/codes.h"
#include "core/plan/plan_identity.h"
#include "core/quantize/weight_encoding.h"

namespace quantscope {
namespace {

constexpr int64_t kPricedWeights = 1 << 14;
constexpr int64_t kLeastPricedChannels = 16;

// Systematic sampling in proportion to `importance`. Each pick comes with how many channels it stands for.
std::map<int64_t, double> drawChannels(std::span<const double> importance, int64_t count) {
  std::map<int64_t, double> picks;
  const double step = std::reduce(importance.begin(), importance.end()) / static_cast<double>(count);
  const bool takesAll = 2 * count >= std::ssize(importance);
  double ahead = step / 2;
  for (int64_t channel = 0; channel < std::ssize(importance); ++channel) {
    if (takesAll) picks[channel] = 1;
    ahead -= importance[channel];
    while (!takesAll && ahead < 0) {
      picks[channel] += step / importance[channel];
      ahead += step;
    }
  }
  return picks;
}

std::vector<double> energiesOf(std::span<const float> values, const ChannelLayout& layout) {
  std::vector<double> energies(layout.channels);
  const float* value = values.data();
  for (int64_t row = 0; row < layout.outer; ++row) {
    for (double& energy : energies) {
      for (int64_t i = 0; i < layout.inner; ++i, ++value) energy += static_cast<double>(*value) * *value;
    }
  }
  return energies;
}

}  // namespace

WeightPrices::WeightPrices(const PreparedLayer& layer, const LayerGains& gains, const TensorSource* equalized)
    : layout_{layer.layout.outer, 0, layer.layout.inner},
      products_(gains.products),
      others_(gains.others),
      pivots_(gains.pivots) {
  const Tensor values = toFloat32(layer.values.read());
  plain_.range = extremes(values.floats());
  if (std::isnan(plain_.range.low) || values.size() == 0) return;  // it stays float
  const int64_t channels = layer.layout.channels;
  const int64_t width = layout_.outer * layout_.inner;
  if (!gains.isReached()) others_ = {std::vector<double>(channels, 1), std::vector<double>(width, 1)};
  products_.channels.resize(channels);
  others_.channels.resize(channels);

  std::vector<double> importance = energiesOf(values.floats(), layer.layout);
  for (int64_t i = 0; i < channels; ++i) importance[i] *= products_.channels[i] + others_.channels[i];
  std::vector<int64_t> picks;
  for (const auto& [channel, count] :
       drawChannels(importance, std::max(kLeastPricedChannels, kPricedWeights / width))) {
    for (WeightGains* part : {&products_, &others_})
      part->channels[picks.size()] = count * part->channels[channel];
    groups_.push_back(channel * (std::ssize(products_.inputs) / width) / channels);
    picks.push_back(channel);
  }
  layout_.channels = std::ssize(picks);
  if (!layer.products.empty()) taps_ = layer.products.front().taps;
  plain_.values = takeChannels(values, layer.layout, picks);
  equalized_ = plain_;
  if (!equalized) return;
  const Tensor scaled = equalized->read();
  equalized_ = {takeChannels(scaled, layer.layout, picks), extremes(scaled.floats())};
}

double WeightPrices::lossOf(const Setting& setting, bool saturates) const {
  if (setting.scheme.format == Format::Float || layout_.channels == 0) return 0;
  const Fingerprint key = fingerprint(identityOf(setting.scheme), setting.widened, saturates);
  const std::scoped_lock lock(mutex_);
  if (!known_.contains(key)) known_[key] = roundingLoss(setting, saturates);
  return known_.at(key);
}

double WeightPrices::lossOfAll() const {
  return layout_.channels == 0 ? 0 : weighed(plain_.values.floats(), false);
}

double WeightPrices::roundingLoss(const Setting& setting, bool saturates) const {
  const Scheme& scheme = setting.scheme;
  const Excerpt& excerpt = scheme.isCalibrated() ? equalized_ : plain_;
  const std::span<const float> values = excerpt.values.floats();
  WeightRequest request{.layout = layout_, .scheme = scheme, .widened = setting.widened};
  if (scheme.granularity.kind == Granularity::Kind::Tensor && scheme.weightRange() == RangeMethod())
    request.sharedRange = excerpt.range;
  if (saturates) request.pairedTaps = taps_;
  const Grid grid = request.plainGrid(values);
  Tensor errors = dequantize(quantize(values, grid).codes, grid);
  const float* plain = plain_.values.floats().data();
  const float* exact = values.data();
  // In the unit of the plain weights, which the gains are of.
  for (float& error : errors.fill<float>()) {
    error = (error - *exact) * (*exact == *plain ? 1 : *plain / *exact);
    ++plain;
    ++exact;
  }
  const double loss = weighed(errors.floats(), scheme.rounding != Rounding::Nearest && !pivots_.empty());
  return std::isfinite(loss) ? loss : 0;  // what overflows gets a format that holds it
}

double WeightPrices::weighed(std::span<const float> errors, bool compensated) const {
  const auto [outer, channels, inner] = layout_;
  const auto through = [&](std::span<const double> ofChannels, std::span<const double> ofInputs,
                           bool isGrouped) {
    double loss = 0;
    const float* error = errors.data();
    for (int64_t row = 0; row < outer && !ofInputs.empty(); ++row) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const double* shares = &ofInputs[((isGrouped ? groups_[channel] : 0) * outer + row) * inner];
        for (int64_t i = 0; i < inner; ++i, ++error)
          loss += ofChannels[channel] * shares[i] * *error * *error;
      }
    }
    return loss;
  };
  return through(products_.channels, compensated ? pivots_ : products_.inputs, true) +
         through(others_.channels, others_.inputs, false);
}

}  // namespace quantscope

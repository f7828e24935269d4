#include "core/calibrate/gains.h"

#include <cmath>

#include "core/calibrate/unfold.h"

namespace quantscope {

WeightGains& WeightGains::operator+=(const WeightGains& other) {
  for (const auto part : {&WeightGains::channels, &WeightGains::inputs}) {
    (this->*part).resize(std::max((this->*part).size(), (other.*part).size()));
    std::ranges::transform(other.*part, this->*part, (this->*part).begin(), std::plus());
  }
  return *this;
}

bool LayerGains::isReached() const {
  const auto isPositive = [](double gain) { return gain > 0; };
  return std::ranges::any_of(products.channels, isPositive) ||
         std::ranges::any_of(others.channels, isPositive);
}

// A row counts by the root of its gain, since the gain itself lets a few rows drown the rest.
float shareOfRow(double gain, double meanGain) {
  return meanGain > 0 ? static_cast<float>(std::pow(gain / meanGain, 0.25)) : 1;
}

std::vector<float> rowShares(const Gains& gains, std::span<const size_t> layers, int64_t sample,
                             int64_t mostRows, int64_t count) {
  std::vector<float> shares(count);
  for (const size_t index : layers) {
    const LayerGains& layer = gains.layers[index];
    const auto own = layer.rowGains.find(sample);
    const std::vector<int64_t> picks =
        pickRows(own == layer.rowGains.end() ? 0 : std::ssize(own->second), mostRows, sample);
    for (int64_t row = 0; row < count; ++row) {
      const float share =
          std::ssize(picks) == count ? shareOfRow(own->second[picks[row]], layer.meanRowGain) : 1;
      shares[row] += share * share / static_cast<float>(layers.size());
    }
  }
  for (float& share : shares) share = std::sqrt(share);
  return shares;
}

Tensor scaledRows(const Tensor& rows, std::span<const float> shares) {
  Tensor scaled(ElementType::Float32, rows.shape());
  const int64_t width = rows.shape().back();
  const float* from = rows.floats().data();
  float* to = scaled.fill<float>().data();
  for (int64_t row = 0; row * width < rows.size(); ++row) {
    const float share = shares[row % shares.size()];
    for (int64_t i = 0; i < width; ++i) *to++ = *from++ * share;
  }
  return scaled;
}

}  // namespace quantscope

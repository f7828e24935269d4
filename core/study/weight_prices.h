#pragma once

#include <mutex>
#include <unordered_map>

#include "core/calibrate/gains.h"
#include "core/prepare/prepared_model.h"
#include "core/study/setting.h"

namespace quantscope {

// What rounding one layer's weights adds to the model's error: each weight's squared error times its gain. A
// large layer is priced on some of its channels, each drawn by how much it matters. Safe from any thread.
class WeightPrices {
 public:
  // Without gains that reach it, all weights count alike. `equalized` holds the weights as they are beside
  // quantized activations, where that differs.
  WeightPrices(const PreparedLayer& layer, const LayerGains& gains, const TensorSource* equalized);

  // `saturates` as the backend says.
  double lossOf(const Setting& setting, bool saturates) const;
  double lossOfAll() const;  // if each weight were off by its own size

 private:
  struct Excerpt {
    Tensor values;
    Interval range;  // of the whole layer
  };

  double roundingLoss(const Setting& setting, bool saturates) const;
  double weighed(std::span<const float> errors, bool compensated) const;

  ChannelLayout layout_;  // of the excerpt
  int64_t taps_ = 1;
  Excerpt plain_;
  Excerpt equalized_;
  std::vector<int64_t> groups_;  // of each of its channels, like the gains' `channels`
  WeightGains products_;
  WeightGains others_;
  std::vector<double> pivots_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<Fingerprint, double> known_;
};

}  // namespace quantscope

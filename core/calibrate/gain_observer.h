#pragma once

#include "core/calibrate/gain_meter.h"
#include "core/gradient/backpropagation.h"

namespace quantscope {

// Taps one backward pass through `path`, and adds what it sees to the sums in `gains`, in the order of the
// samples. `folded` is the model that `path` was made of. All arguments must outlive it.
class GainObserver {
 public:
  GainObserver(const Model& model, const PreparedModel& path, const PreparedModel& folded,
               const GainRequest& request, const Calibration* calibration, const Subset& subset,
               Gains& gains);

  Backpropagation pass();                            // without what concerns the outputs
  void markLost(const std::set<std::string>& lost);  // the layers that those values belong to

 private:
  // What one sample gave at one tap.
  struct Seen {
    WeightGains gains;
    double loss = 0;
    double multiplications = 0;
    double inputs = 0;
    std::vector<float> rowGains;
    std::pair<Tensor, std::vector<float>> someRows;  // of the input, with their gains
  };
  struct Site {
    GradientTap tap;
    std::optional<size_t> layer;
    std::function<Seen(int64_t sample, const Tensor& gradient, const Tensor& beside)> read;
    std::function<void(std::span<Seen> bySample)> add;
  };

  void tapLayer(size_t index, const std::string& name, const PreparedLayer& folded);
  void tapProduct(size_t index, const Product& product);
  void tapPerturbation(size_t index);
  void tapProductsOfActivations();

  const PreparedModel& path_;
  const GainRequest& request_;
  const Calibration* calibration_;
  const Subset& subset_;
  Gains& gains_;
  std::vector<Site> sites_;
  std::vector<std::vector<Seen>> seen_;  // by site and place
  std::mutex mutex_;
};

}  // namespace quantscope

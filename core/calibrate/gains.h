#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/base/fingerprint.h"
#include "core/tensor/tensor.h"

// A gain is the mean square of a gradient: what a small change, squared, adds to the model's error.
namespace quantscope {

// From here on, a loss is plain to see: a KL of 0.01, a cosine of 0.995, or 20 dB.
inline constexpr double kPlainLoss = 0.01;
inline constexpr double kHarmlessLoss = 0.1 * kPlainLoss;

// The gain of each weight, taken as its channel's times its input's share. That is the best fit of rank one.
struct WeightGains {
  std::vector<double> channels;
  std::vector<double> inputs;  // [groups × width]; once it is finished, each group's add up to 1

  WeightGains& operator+=(const WeightGains& other);

  template <class Archive>
  void serialize(Archive& archive) {
    archive(channels, inputs);
  }
};

struct LayerGains {
  bool isKnown = true;         // else some of its gradient would have passed an operator without a rule
  WeightGains products;        // through its dense products
  WeightGains others;          // through lookups and all other uses
  std::vector<double> pivots;  // what GPTQ leaves of `products.inputs`
  // For GPTQ, by sample: the squared length of the gradient of each row of its result.
  std::unordered_map<int64_t, std::vector<float>> rowGains;
  double meanRowGain = 0;
  double multiplications = 0;  // for a mean sample, like the next
  double inputs = 0;           // values that it reads

  bool isReached() const;  // by any sample

  template <class Archive>
  void serialize(Archive& archive) {
    archive(isKnown, products, others, pivots, rowGains, meanRowGain, multiplications, inputs);
  }
};

struct Gains {
  std::vector<LayerGains> layers;      // by Model::layers
  std::vector<double> perturbations;   // what each adds to the error
  double otherMultiplications = 0;     // of two activations; counted only beside perturbations
  std::vector<std::string> obstacles;  // the operators without a rule that a gradient met
  int64_t sampleCount = 0;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(layers, perturbations, otherMultiplications, obstacles, sampleCount);
  }
};

// What GPTQ is guided by. The gains are measured on the first call.
struct Guidance {
  Fingerprint identity = 0;
  std::function<std::shared_ptr<const Gains>()> gains;
};

// For the `count` rows that unfold() picks from a sample, with the same `mostRows`: the factors that make
// each count in a Hessian by its gain in these layers. They are 1 where that is unknown.
std::vector<float> rowShares(const Gains& gains, std::span<const size_t> layers, int64_t sample,
                             int64_t mostRows, int64_t count);
float shareOfRow(double gain, double meanGain);

// `rows` is [..., shares.size(), width].
Tensor scaledRows(const Tensor& rows, std::span<const float> shares);

}  // namespace quantscope

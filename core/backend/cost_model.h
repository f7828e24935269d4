#pragma once

#include <cstdint>

namespace quantscope {

// What computes a layer's product.
enum class Kernel {
  Float,
  Dequantizing,  // a float one, whose weights are dequantized in every run
  Integer,
  Dynamic,  // an integer one that quantizes its input itself
  // These read packed weights of so many bits, and round their input to int8 in blocks.
  Packed2,
  Packed4,
  Packed8,
  PackedInFloat,
};

// One layer's products in one run.
struct Workload {
  double rows = 0;    // results of each channel
  double inputs = 0;  // values
  int64_t channels = 1;
  int64_t width = 1;  // weights of one channel
  int64_t taps = 1;   // as in Product
  int64_t groups = 1;
  bool convolves = false;

  double weights() const { return static_cast<double>(channels * width); }
  double multiplications() const { return rows * weights(); }
  double results() const { return rows * static_cast<double>(channels); }
};

// How long a runtime takes, by fixed rules, so that an export does not depend on the machine that made it.
// The unit is about a picosecond of one x86 core; only ratios are used. This one counts arithmetic alone, and
// serves the runtimes that were not timed.
class CostModel {
 public:
  virtual ~CostModel() = default;

  virtual double timeOf(Kernel kernel, const Workload& work) const;
  // For each value that passes between a float kernel and an integer one; of a feature map, with the change
  // of layout.
  virtual double conversionTime(bool /*isFeatureMap*/) const { return 0; }

  // What no plan changes: products of two activations, and the operators around each layer.
  static double fixedTime(double multiplications, double values);
};

const CostModel& arithmeticCosts();
const CostModel& onnxRuntimeCpuCosts();

}  // namespace quantscope

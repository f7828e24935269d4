#pragma once

namespace quantscope {

struct Interval {
  float low = 0;
  float high = 0;

  bool operator==(const Interval&) const = default;
};

// How the interval that a grid covers is chosen.
struct RangeMethod {
  enum class Kind { MinMax, Mse, Percentile, Entropy, MovingAverage };  // the last: activations only

  Kind kind = Kind::MinMax;
  double parameter = 0;  // the percentile (over 50, up to 100), or the moving average's momentum

  bool operator==(const RangeMethod&) const = default;
};

}  // namespace quantscope

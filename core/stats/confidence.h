#pragma once

#include <functional>
#include <span>

namespace quantscope {

inline constexpr double kNormalQuantile = 1.959964;  // at 97.5%

// What one sample adds to a mean, which is Σ part / Σ whole.
struct Share {
  double part = 0;
  double whole = 0;
};

// What is known of the parts, which decides how an interval is found.
enum class Spread {
  Normal,      // Student's t
  Positive,    // the same on the logarithm, since errors have a long tail
  Proportion,  // counts of successes: Wilson's
  Difference,  // of two paired counts: Bonett and Price's
};

// With its 95% interval. NaN where nothing was counted, and the ends also where one sample shows no spread.
struct Mean {
  double value;
  double low;
  double high;
};

// Samples count as independent, and what one sample holds does not.
Mean meanOf(std::span<const Share> shares, Spread spread);

// For a figure that is no mean of its samples. It is taken again without each of up to 20 groups of them.
using SampleFilter = std::function<bool(size_t sample)>;
Mean jackknife(size_t samples, const std::function<double(const SampleFilter& counts)>& figureOf);

}  // namespace quantscope

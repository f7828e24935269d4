#include "core/stats/rank_correlation.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace quantscope {
namespace {

// Less their mean. All 0 with a NaN.
std::vector<double> centredRanks(std::span<const double> values) {
  std::vector<double> ranks(values.size());
  if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return ranks;
  std::vector<double> sorted(values.begin(), values.end());
  std::ranges::sort(sorted);
  std::ranges::transform(values, ranks.begin(), [&](double value) {
    const auto equal = std::ranges::equal_range(sorted, value);
    return static_cast<double>((equal.begin() - sorted.begin()) - (sorted.end() - equal.end())) / 2;
  });
  return ranks;
}

}  // namespace

Mean rankCorrelation(std::span<const double> truth, std::span<const double> values) {
  const std::vector<double> a = centredRanks(truth);
  const std::vector<double> b = centredRanks(values);
  const auto dot = [](const std::vector<double>& x, const std::vector<double>& y) {
    return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
  };
  if (dot(a, a) == 0) return {NAN, NAN, NAN};
  const double rho = dot(b, b) > 0 ? std::clamp(dot(a, b) / std::sqrt(dot(a, a) * dot(b, b)), -1.0, 1.0) : 0;
  if (a.size() <= 3) return {rho, NAN, NAN};
  const double reach = kNormalQuantile * std::sqrt(1.06 / static_cast<double>(a.size() - 3));
  return {rho, std::tanh(std::atanh(rho) - reach), std::tanh(std::atanh(rho) + reach)};
}

}  // namespace quantscope

#include "core/stats/confidence.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

namespace quantscope {
namespace {

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
constexpr double kZ = kNormalQuantile;

// The 97.5% point of Student's t: tabled, then by the first terms of its expansion in 1 / freedom.
double studentT(double freedom) {
  constexpr std::array kFew{12.706, 4.303, 3.182, 2.776};
  if (freedom <= kFew.size()) return kFew.at(static_cast<size_t>(freedom) - 1);
  return kZ + (2.3723 + (2.8225 + 2.5559 / freedom) / freedom) / freedom;
}

Mean wilson(double share, double count) {
  const double pull = kZ * kZ / count;
  const double centre = (share + pull / 2) / (1 + pull);
  const double reach = kZ * std::sqrt((share * (1 - share) + pull / 4) / count) / (1 + pull);
  return {share, std::clamp(centre - reach, 0.0, share), std::clamp(centre + reach, share, 1.0)};
}

}  // namespace

Mean meanOf(std::span<const Share> shares, Spread spread) {
  Share total;
  double count = 0;
  for (const Share& share : shares) {
    total.part += share.part;
    total.whole += share.whole;
    count += share.whole > 0;
  }
  const double mean = total.part / total.whole;
  if (!std::isfinite(mean)) return {mean, kUnknown, kUnknown};
  double variance = 0;
  for (const Share& share : shares) variance += std::pow((share.part - mean * share.whole) / total.whole, 2);

  // Trials within a sample, such as an image's pixels, count only as far as the samples' spread shows them to
  // be independent; and that spread is itself an estimate (Korn and Graubard, 1998).
  const bool clustered = total.whole > count;
  if (count < 2 && (clustered || (spread != Spread::Proportion && spread != Spread::Difference)))
    return {mean, kUnknown, kUnknown};
  const double widening = clustered ? std::pow(studentT(count - 1) / kZ, 2) * count / (count - 1) : 1;
  if (spread == Spread::Proportion) {
    const double share = std::clamp(mean, 0.0, 1.0);
    const bool hasSpread = variance > 0 && share > 0 && share < 1;
    return wilson(share,
                  std::min(total.whole, hasSpread ? share * (1 - share) / variance : total.whole) / widening);
  }
  if (spread == Spread::Difference) {
    const double reach = kZ * std::sqrt(variance * widening + 2 / (total.whole * total.whole));
    return {mean, std::max(mean - reach, -1.0), std::min(mean + reach, 1.0)};
  }
  const double reach = studentT(count - 1) * std::sqrt(variance * count / (count - 1));
  if (spread == Spread::Normal || mean <= 0) return {mean, mean - reach, mean + reach};
  return {mean, mean * std::exp(-reach / mean), mean * std::exp(reach / mean)};
}

Mean jackknife(size_t samples, const std::function<double(const SampleFilter& counts)>& figureOf) {
  constexpr size_t kMostGroups = 20;
  const double figure = figureOf([](size_t) { return true; });
  const size_t groups = std::min(samples, kMostGroups);
  // The spread of the figures without a group, times the number of other groups, is that of single groups.
  std::vector<Share> others;
  for (size_t group = 0; group < groups; ++group) {
    const double without = figureOf([&](size_t sample) { return sample % groups != group; });
    others.push_back({static_cast<double>(groups - 1) * without, 1});
  }
  const Mean spread = meanOf(others, Spread::Normal);
  const double reach = spread.high - spread.value;
  return {figure, figure - reach, figure + reach};
}

}  // namespace quantscope

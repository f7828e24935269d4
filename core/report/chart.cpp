#include "core/report/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace quantscope {

void Series::add(double atX, double atY, size_t item, std::string label) {
  x.push_back(atX);
  y.push_back(atY);
  items.push_back(item);
  labels.push_back(std::move(label));
}

std::string Axis::tickLabel(double value) const {
  if (labelAt) return labelAt(value);
  constexpr std::array kPrefixes{"", "k", "M", "G"};
  size_t power = 0;
  for (; unit >= Unit::Count && std::abs(value) >= 1000 && power + 1 < kPrefixes.size(); ++power)
    value /= 1000;
  const std::string suffix = kPrefixes.at(power) + std::string(unit == Unit::Bytes ? "B" : "");
  return fmt::format("{:.7g}{}{}", value, suffix.empty() ? "" : " ", suffix);
}

// Of those that round alike, the middle one lies nearest to what its label says.
std::vector<double> Axis::withoutRepeats(const std::vector<double>& ticks) const {
  std::vector<double> kept;
  for (auto first = ticks.begin(); first != ticks.end();) {
    const std::string label = tickLabel(*first);
    const auto end = std::find_if(first, ticks.end(), [&](double tick) { return tickLabel(tick) != label; });
    kept.push_back(first[(end - first) / 2]);
    first = end;
  }
  return kept;
}

bool Chart::isScatter() const {
  return std::ranges::all_of(series, [](const Series& each) { return each.look >= Series::Look::Line; });
}

}  // namespace quantscope

#include "core/base/units.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "core/base/error.h"
#include "core/base/text.h"

namespace quantscope {
namespace {

std::string withPrefix(int64_t amount, const std::array<const char*, 5>& units) {
  auto value = static_cast<double>(amount);
  size_t step = 0;
  for (; std::abs(value) >= 999.5 && step + 1 < units.size(); ++step) value /= 1000;
  const int decimals = step == 0 || std::abs(value) >= 99.95 ? 0 : std::abs(value) >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f}{}", value, decimals, units[step]);
}

}  // namespace

std::string formatBytes(int64_t bytes) {
  return withPrefix(bytes, {" B", " kB", " MB", " GB", " TB"});
}

std::string formatCount(int64_t count) {
  return withPrefix(count, {"", " k", " M", " G", " T"});
}

std::string formatDecibels(double decibels) {
  if (std::isnan(decibels)) return "unknown";
  if (std::isinf(decibels)) return decibels > 0 ? "exact" : "no signal";
  return fmt::format("{:.1f} dB", decibels);
}

std::string formatPercent(double share) {
  return fmt::format("{:.1f}%", 100 * share);
}

std::string formatNumber(double value) {
  return fmt::format("{:.4g}", value);
}

int64_t parseBytes(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, double>, 8> kUnits{{{"", 1},
                                                                              {"b", 1},
                                                                              {"kb", 1e3},
                                                                              {"mb", 1e6},
                                                                              {"gb", 1e9},
                                                                              {"kib", 0x1p10},
                                                                              {"mib", 0x1p20},
                                                                              {"gib", 0x1p30}}};
  const std::string_view written = trimmed(text);
  double number = 0;
  const auto [rest, problem] = std::from_chars(written.begin(), written.end(), number);
  const std::string unit = lowercase(trimmed({rest, written.end()}));
  for (const auto& [name, factor] : kUnits) {
    const double bytes = number * factor;
    if (problem == std::errc() && unit == name && bytes >= 1 && bytes < 1e18) return std::llround(bytes);
  }
  throw InputError(fmt::format("\"{}\" is not a size. Write bytes, or for example 2.2MB or 512KiB.", text));
}

}  // namespace quantscope

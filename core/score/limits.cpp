#include "core/score/limits.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/parse.h"
#include "core/base/units.h"

namespace quantscope {
namespace {

// Empty if every output keeps the limit.
std::string whyNotByEveryOutput(const Limit& limit, std::span<const Quality* const> runs) {
  if (runs.empty() || std::isnan(runs.front()->leastSqnrDb())) return "no output could be measured";
  for (const Quality* run : runs) {
    for (const OutputQuality& output : run->outputs) {
      if (output.error.count == 0 && (output.isMeasured() || !output.judged))
        continue;  // choices, or an empty cache
      if (output.error.count == 0) return fmt::format("the output {} could not be measured", output.name);
      if (const double value = limit.metric->ofOutput(output); !limit.allows(value)) {
        return fmt::format("the output {} has {:.6g} on {}{}", output.name, value, basisOf(run),
                           run == runs.front() ? "" : ", without the runtime's optimizations");
      }
    }
  }
  return {};
}

}  // namespace

const Limit* findLimit(std::span<const Limit> limits, const Metric& metric) {
  const auto found = std::ranges::find(limits, &metric, &Limit::metric);
  return found == limits.end() ? nullptr : &*found;
}

Limit limitOn(const Metric& metric, Limit::Side side, std::string_view value) {
  const bool atMost = side == Limit::Side::AtMost;
  if (&metric != &kCommand && atMost != (metric.better == Metric::Better::Lower)) {
    throw InputError(fmt::format("{} is better when {}, so its limit is \"at {}\".", metric.name,
                                 atMost ? "higher" : "lower", atMost ? "least" : "most"));
  }
  std::string digits = lowercase(trimmed(value));
  if (&metric == &kMegabytes && digits.ends_with('b'))
    return {&metric, side, static_cast<double>(parseBytes(digits)) / 1e6};
  const bool inPercent = digits.ends_with('%');
  for (const std::string_view unit : {"%", "db", "x", "×", "points", "point"}) {
    if (digits.ends_with(unit)) digits.resize(digits.size() - unit.size());
  }
  std::optional<double> number = parseNumber<double>(digits);
  if (!number || !std::isfinite(*number))
    throw InputError(fmt::format("\"{}\" is not a number. Write it with a point, as in 0.5.", value));
  if (inPercent && (metric.most == 1 || &metric == &kLatency)) *number /= 100;
  if (*number < metric.least || *number > metric.most)
    throw InputError(fmt::format("{} lies between {} and {}, and {} does not.", metric.name, metric.least,
                                 metric.most, value));
  if (!atMost && metric.most == 100 && *number > 0 && *number <= 1 && !inPercent)
    throw InputError(fmt::format("{} is in percent. Write {:g}, or {}% if that is meant.", metric.name,
                                 100 * *number, value));
  return {&metric, side, *number};
}

Limit parseLimit(std::string_view text, Limit::Side side) {
  const size_t sign = text.find('=');
  if (sign == std::string_view::npos)
    throw InputError(fmt::format("\"{}\" is not NAME=VALUE, as in kl=0.01.", text));
  return limitOn(findMetric(text.substr(0, sign)), side, text.substr(sign + 1));
}

std::string describe(const Limit& limit) {
  return fmt::format("{} at {} {:g}", limit.metric->name,
                     limit.side == Limit::Side::AtMost ? "most" : "least", limit.value);
}

LimitFindings applyLimits(std::span<const Limit> limits, std::span<const MetricValue> figures,
                          const std::string& basis, std::span<const Quality* const> runs) {
  LimitFindings findings;
  for (const Limit& limit : limits) {
    const auto miss = [&](const std::string& why) {
      findings.misses.push_back(
          {Diagnostic::Kind::Gate, fmt::format("The limit of {} is not met{}.", describe(limit), why)});
    };
    if (limit.metric->ofOutput) {
      if (const std::string why = whyNotByEveryOutput(limit, runs); !why.empty()) miss(": " + why);
      continue;
    }
    const MetricValue* figure = findValue(figures, *limit.metric);
    if (!figure) {
      miss(", since that was not measured");
      continue;
    }
    const bool holds = limit.allows(figure->value);
    const bool sampled = limit.isOnError();
    if (!holds) miss(fmt::format(": it is {:.6g}{}", figure->value, sampled ? " on " + basis : ""));
    const double across = holds ? figure->worstEnd() : figure->bestEnd();
    if (!sampled || !std::isfinite(figure->value) || (!std::isnan(across) && limit.allows(across) == holds))
      continue;
    const std::string interval = describeInterval(*figure);
    findings.doubts.push_back(
        {Diagnostic::Kind::Margin,
         fmt::format("The limit of {} is {} no margin: {} are too few to settle it{}.", describe(limit),
                     holds ? "met with" : "missed by", basis,
                     interval.empty() ? "" : ", since the 95% interval is " + interval)});
  }
  return findings;
}

}  // namespace quantscope

#include "app/gates.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "app/options.h"

namespace quantscope::cli {
namespace {

struct Gate {
  std::string_view flag;
  std::string_view figure;
  std::string_view unit;
  std::optional<double> Gates::* limit;
  double (*measure)(const OutputQuality&);
  bool isCeiling;
};

constexpr std::array<Gate, 3> kGates{{
    {"--require-sqnr", "an SQNR", " dB", &Gates::sqnrDb,
     [](const OutputQuality& output) { return output.sqnrDb; }, false},
    {"--require-cosine", "a cosine similarity", "", &Gates::cosine,
     [](const OutputQuality& output) { return output.error.cosine(); }, false},
    {"--require-mse", "a mean squared error", "", &Gates::mse,
     [](const OutputQuality& output) { return output.error.mse(); }, true},
}};

struct Run {
  const Quality* quality;
  std::string_view place;
};

std::optional<std::string> missOf(const Gate& gate, double limit, const std::vector<Run>& runs) {
  const std::string notMet = fmt::format("{} {} is not met", gate.flag, limit);
  if (runs.empty() || std::isnan(runs.front().quality->leastSqnrDb()))
    return notMet + ": no output could be measured.";
  for (const auto& [quality, place] : runs) {
    for (const OutputQuality& output : quality->outputs) {
      if (output.error.count == 0 && (output.isMeasured() || !output.judged))
        continue;  // choices, or an empty cache
      if (output.error.count == 0)
        return fmt::format("{}: the output {} could not be measured.", notMet, output.name);
      const double value = gate.measure(output);
      if (gate.isCeiling ? value <= limit : value >= limit) continue;
      return fmt::format("{}: the output {} has {} of {:.6g}{} {}, on {}.", notMet, output.name, gate.figure,
                         value, gate.unit, place, basisOf(quality));
    }
  }
  return std::nullopt;
}

}  // namespace

void addGateOptions(Options& options, Gates& gates) {
  options.group("GATES (exit status 1 unless they are met; --require-* by every output)");
  options.set("--require-sqnr", "DB", "The least SQNR", gates.sqnrDb, parseDecibels);
  options.set("--require-cosine", "C", "The least cosine similarity", gates.cosine,
              [](std::string_view text) { return parseWithin(text, -1.0, 1.0, "a cosine from -1 to 1"); });
  options.set("--require-mse", "E", "The greatest mean squared error", gates.mse, parseError);
}

Diagnostics Gates::misses(const Quality* previewed, const Verdict* verdict) const {
  std::vector<Run> runs;
  if (verdict && verdict->unoptimized) runs.push_back({&*verdict->unoptimized, "in the file"});
  if (verdict && verdict->optimized)
    runs.push_back({&*verdict->optimized, "with the runtime's optimizations"});
  if (runs.empty() && previewed) runs.push_back({previewed, "in the preview"});
  Diagnostics result;
  for (const Gate& gate : kGates) {
    const std::optional<double>& limit = this->*gate.limit;
    if (auto miss = limit ? missOf(gate, *limit, runs) : std::nullopt)
      result.push_back({Diagnostic::Kind::Gate, *miss});
  }
  return result;
}

}  // namespace quantscope::cli

#include "core/export/verdict.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/base/units.h"

namespace quantscope {
namespace {

// The SQNR between two runs of one model that only add up in another order.
double roundingFloorDb(ElementType type) {
  return type == ElementType::BFloat16 ? 32 : type == ElementType::Float16 ? 50 : 80;
}

std::string describeSize(const Verdict& verdict) {
  const double ratio = static_cast<double>(verdict.floatBytes) / static_cast<double>(verdict.bytes);
  const std::string change = std::abs(ratio - 1) < 0.005 ? "the same size"
                             : ratio > 1                 ? fmt::format("{:.2f}× smaller", ratio)
                                                         : fmt::format("{:.2f}× larger", 1 / ratio);
  return fmt::format("Size: {} → {} ({})", formatBytes(verdict.floatBytes), formatBytes(verdict.bytes),
                     change);
}

std::string describeError(const Quality& quality, const std::optional<Quality>& optimized) {
  std::string line = fmt::format("Output SQNR: {} on {}", formatDecibels(quality.sqnrDb()),
                                 countedSamples(quality.sampleCount, quality.synthetic));
  if (optimized)
    line += fmt::format("; {} with the runtime's optimizations", formatDecibels(optimized->sqnrDb()));
  return line;
}

std::string describeAccuracy(const OutputQuality& output) {
  if (!output.accuracy || !output.floatAccuracy)
    return "Top-1 agreement: " + formatPercent(*output.top1Agreement);
  return fmt::format("Accuracy: {} → {}", formatPercent(*output.floatAccuracy),
                     formatPercent(*output.accuracy));
}

std::string describeKernels(const KernelCensus& kernels) {
  std::string line = fmt::format("Integer kernels: {} of {}", kernels.integer,
                                 counted(kernels.integer + kernels.packed + kernels.floating, "layer"));
  if (kernels.packed > 0) line += fmt::format("; {} on packed low-bit kernels", kernels.packed);
  return line;
}

}  // namespace

std::optional<double> Verdict::latencyRatio() const {
  if (!milliseconds || !floatMilliseconds) return std::nullopt;
  return *milliseconds / *floatMilliseconds;
}

std::string nameOf(Verdict::Outcome outcome) {
  return std::array{"passed", "failed", "unverified"}.at(static_cast<size_t>(outcome));
}

std::string countedSamples(int64_t count, bool synthetic) {
  return counted(count, synthetic ? "synthetic input" : "sample");
}

std::string formatLatency(double milliseconds) {
  return milliseconds < 100 ? fmt::format("{:.3g} ms", milliseconds) : fmt::format("{:.0f} ms", milliseconds);
}

const OutputQuality* classOutputOf(const Quality& quality) {
  const OutputQuality* first = nullptr;
  for (const OutputQuality& output : quality.outputs) {
    if (output.accuracy && output.floatAccuracy) return &output;
    if (!first && output.top1Agreement) first = &output;
  }
  return first;
}

double decibelsLost(double expected, double measured, const Model& original) {
  double ceiling = roundingFloorDb(ElementType::Float32);
  for (const Layer& layer : original.layers) ceiling = std::min(ceiling, roundingFloorDb(layer.source.type));
  for (const Port& port : original.outputs) ceiling = std::min(ceiling, roundingFloorDb(port.type));
  return measured < std::min(expected, ceiling) ? std::min(expected, ceiling) - measured : 0;
}

std::vector<std::string> describe(const Verdict& verdict) {
  std::vector<std::string> lines{describeSize(verdict)};
  if (verdict.unoptimized) {
    lines.push_back(describeError(*verdict.unoptimized, verdict.optimized));
    if (const OutputQuality* output = classOutputOf(*verdict.unoptimized)) {
      lines.push_back(describeAccuracy(*output));
    }
  }
  if (const auto ratio = verdict.latencyRatio()) {
    lines.push_back(fmt::format("Latency: {} → {} ({:.2f}× the float model's, on one thread)",
                                formatLatency(*verdict.floatMilliseconds),
                                formatLatency(*verdict.milliseconds), *ratio));
  }
  if (verdict.kernels) lines.push_back(describeKernels(*verdict.kernels));
  if (!verdict.notRun.empty()) lines.push_back("Not run: " + verdict.notRun);
  return lines;
}

}  // namespace quantscope

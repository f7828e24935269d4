#include "core/export/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/score/objective.h"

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

std::string describeError(const Quality& quality, const std::optional<Quality>& unoptimized) {
  std::string line =
      fmt::format("Output SQNR: {} on {}", formatDecibels(quality.sqnrDb()), basisOf(&quality));
  if (!unoptimized || &*unoptimized == &quality) return line;
  line += fmt::format("; {} without the runtime's optimizations", formatDecibels(unoptimized->sqnrDb()));
  return unoptimized->sampleCount < quality.sampleCount
             ? fmt::format("{}, on {} of them", line, unoptimized->sampleCount)
             : line;
}

std::string describeShapes(std::span<const Verdict::ShapeRun> runs) {
  std::vector<std::string> phrases;
  for (const auto& [name, sqnrDb] : runs)
    phrases.push_back(std::isnan(sqnrDb) ? name : fmt::format("{} ({})", name, formatDecibels(sqnrDb)));
  return "Also ran on " + listed(phrases);
}

std::string describeLatency(std::string_view what, const Latency& latency) {
  return fmt::format("{}: {} → {} ({:.2f}× the float model's, on one thread{})", what,
                     formatLatency(latency.floatMilliseconds), formatLatency(latency.milliseconds()),
                     latency.ratio.value,
                     latency.isUnsteady() ? "; unsteady, from " + describeInterval(latency.ratio) : "");
}

std::string describeKernels(const KernelCensus& kernels) {
  std::string line = fmt::format("Integer kernels: {} of {}", kernels.integer,
                                 counted(kernels.integer + kernels.packed + kernels.floating, "layer"));
  if (kernels.packed > 0) line += fmt::format("; {} on packed low-bit kernels", kernels.packed);
  return line;
}

std::string describePrecision(const Verdict& verdict) {
  const auto [float16, float32, widened] = verdict.products;
  if (float16 == 0)
    return "Its float16 weights are only stored so, and every product computes in float32. The precision "
           "fp16 "
           "changes that";
  return fmt::format("Float16: {} of {} with weights{}", float16, counted(float16 + float32, "product"),
                     verdict.emulatesFloat16 ? "; the CPU was made to round and overflow as a GPU does" : "");
}

}  // namespace

bool wasMeasured(const Quality& quality) {
  return std::ranges::any_of(quality.outputs, &OutputQuality::isMeasured);
}

std::optional<double> Verdict::latencyRatio() const {
  return latency ? std::optional(latency->ratio.value) : std::nullopt;
}

const Quality* Verdict::quality() const {
  return optimized ? &*optimized : unoptimized ? &*unoptimized : nullptr;
}

const Quality* Verdict::fullest() const {
  return unoptimized && unoptimized->sampleCount == quality()->sampleCount ? &*unoptimized : quality();
}

void Verdict::setOptimized(const Objective& objective, std::span<const SampleStatistics> all,
                           const Subset& subset) {
  optimized = objective.pool(all, subset);
  std::unordered_map<int64_t, const SampleStatistics*> bySample;
  for (const SampleStatistics& stats : all) bySample[stats.sample] = &stats;
  std::vector<SampleStatistics> alike;
  alike.reserve(unoptimized->samples.size());
  for (const Quality::Sample& sample : unoptimized->samples) alike.push_back(*bySample.at(sample.index));
  optimizedAlike = objective.pool(alike, subset);
}

double Verdict::decibelsLostToOptimizations(const Model& original) const {
  return unoptimized && optimized
             ? decibelsLost(unoptimized->leastSqnrDb(), optimizedAlike->leastSqnrDb(), original)
             : 0;
}

LimitFindings applyLimits(std::span<const Limit> limits, std::span<const MetricValue> figures,
                          const Verdict& verdict) {
  std::vector<const Quality*> runs;
  for (const std::optional<Quality>* run : {&verdict.optimized, &verdict.unoptimized}) {
    if (*run) runs.push_back(&**run);
  }
  LimitFindings findings = applyLimits(limits, figures, basisOf(verdict.quality()), runs);
  if (!verdict.notAtDefaults.empty() && std::ranges::any_of(limits, &Limit::isOnError)) {
    findings.misses.push_back(
        {Diagnostic::Kind::Gate,
         "No limit on the error is met, since the file was not run at the runtime's defaults. " +
             verdict.notAtDefaults});
  }
  for (const Limit& limit : limits) {
    if (!verdict.cached || !verdict.cached->doesHarm) break;
    const Quality& stepped = verdict.cached->stepped;
    if (!limit.isOnError() && !limit.metric->ofOutput) continue;
    const std::array ofSteps{&stepped};
    append(findings.misses,
           applyLimits({&limit, 1}, stepped.figures, "steps through the cache", ofSteps).misses);
  }
  return findings;
}

std::vector<MetricValue> Verdict::figures() const {
  std::vector<MetricValue> all = quality() ? quality()->figures : std::vector<MetricValue>();
  all.push_back({&kMegabytes, static_cast<double>(bytes) / 1e6, static_cast<double>(floatBytes) / 1e6});
  if (latency) all.push_back(latency->ratio);
  return all;
}

std::string nameOf(Verdict::Outcome outcome) {
  return std::array{"passed", "failed", "unverified"}.at(static_cast<size_t>(outcome));
}

double decibelsLost(double expected, double measured, const Model& original) {
  double ceiling = roundingFloorDb(ElementType::Float32);
  for (const Layer& layer : original.layers) ceiling = std::min(ceiling, roundingFloorDb(layer.source.type));
  for (const Port& port : original.outputs) ceiling = std::min(ceiling, roundingFloorDb(port.type));
  return measured < std::min(expected, ceiling) ? std::min(expected, ceiling) - measured : 0;
}

std::vector<std::string> describe(const Verdict& verdict) {
  std::vector<std::string> lines{describeSize(verdict)};
  if (verdict.memoryBytes)
    lines.push_back("Weights in memory, once loaded: about " + formatBytes(*verdict.memoryBytes));
  if (const Quality* quality = verdict.quality()) {
    if (quality->headline().metric != &kSqnr) lines.push_back(describe(quality->headline()));
    lines.push_back(describeError(*quality, verdict.unoptimized));
  }
  if (!verdict.otherShapes.empty()) lines.push_back(describeShapes(verdict.otherShapes));
  if (const auto& cached = verdict.cached) {
    lines.push_back(
        fmt::format("Through its cache, on the openings of {}: {}; {} in one pass",
                    counted(cached->stepped.sampleCount, "passage"),
                    describe(MetricValue{cached->stepped.steady.metric, cached->stepped.steady.value}),
                    formatValue(*cached->whole.steady.metric, cached->whole.steady.value)));
  }
  if (verdict.promptLatency) lines.push_back(describeLatency("Latency of a prompt", *verdict.promptLatency));
  if (verdict.latency)
    lines.push_back(
        describeLatency(verdict.promptLatency ? "Latency of one new token" : "Latency", *verdict.latency));
  if (verdict.latency)
    lines.push_back(fmt::format("Time to load: {} → {}",
                                formatLatency(verdict.latency->floatLoadMilliseconds),
                                formatLatency(verdict.latency->loadMilliseconds)));
  if (verdict.kernels) lines.push_back(describeKernels(*verdict.kernels));
  if (verdict.products.float16 + verdict.products.widened > 0) lines.push_back(describePrecision(verdict));
  if (!verdict.runtimeOperators.empty()) {
    lines.push_back(
        fmt::format("Needs ONNX Runtime's own operators: {}", listed(verdict.runtimeOperators, 4)));
  }
  if (!verdict.leastRuntime.empty())
    lines.push_back(fmt::format("In ONNX Runtime, needs release {} or later", verdict.leastRuntime));
  const bool named = verdict.proof && verdict.proof->kind == Proof::Kind::Ran && !verdict.proof->onSoftware;
  if (verdict.runtime && !named) lines.push_back("Measured in " + describe(*verdict.runtime));
  if (verdict.proof) lines.push_back(describe(*verdict.proof));
  if (verdict.layoutProof) lines.push_back(describe(*verdict.layoutProof));
  if (verdict.partition) lines.push_back("The provider takes " + describe(*verdict.partition));
  if (!verdict.notRun.empty()) lines.push_back("Not run: " + verdict.notRun);
  return lines;
}

}  // namespace quantscope

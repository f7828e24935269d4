// The cost model's latencies beside the measured ones, with what each form takes to load.

#include <fmt/format.h>

#include "core/base/units.h"
#include "core/search/safeguards.h"
#include "core/study/estimate.h"
#include "core/study/forecast.h"
#include "core/study/timing.h"

namespace quantscope {
namespace {

Plan nearestPlan(std::string_view target, Format format, bool fallsBack) {
  Plan plan = planForTarget(target);
  plan.defaults.format = format;
  plan.defaults.rounding = Rounding::Nearest;
  plan.fallsBack = fallsBack;
  return plan;
}

void compareCosts(const Workspace& workspace, const std::string& target) {
  fmt::print(
      "| Plan | Predicted | Measured | File | In memory | Load, over float's |\n|---|--:|--:|--:|--:|--:|\n");
  const bool hasRanges = findTarget(target).defaults.isCalibrated();
  for (const auto& [format, fallsBack] : {std::pair(Format::Int8, true),
                                          {Format::Int8, false},
                                          {Format::Int5, false},
                                          {Format::Int4, false},
                                          {Format::Int3, false},
                                          {Format::Int2, false}}) {
    if (fallsBack && !hasRanges) continue;
    const Plan plan = withSafeguards(workspace, nearestPlan(target, format, fallsBack), {});
    const Estimate estimate = estimatePlan(workspace, plan);
    const Latency latency = measureLatency(workspace, plan);
    fmt::print("| {} | {:.2f} | {:.2f} | {} | {} | {:.1f} |\n", fallsBack ? "The defaults" : nameOf(format),
               forecastLatency(*errorBudgetOf(workspace, plan, {}), plan, nullptr, 1), latency.ratio.value,
               formatBytes(estimate.fileBytes), formatBytes(estimate.memoryBytes),
               latency.loadMilliseconds / latency.floatLoadMilliseconds);
  }
}

}  // namespace
}  // namespace quantscope

int main(int argc, char** argv) {
  using namespace quantscope;
  if (argc != 4) {
    fmt::print(stderr, "Usage: costs_benchmark MODEL SAMPLES TARGET\n");
    return 2;
  }
  const auto model = readModel(argv[1]);
  compareCosts({model, openData({.samples = argv[2], .maxSamples = 16}, *model)}, argv[3]);
}

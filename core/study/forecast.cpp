#include "core/study/forecast.h"

#include <cmath>

#include "core/study/error_budget.h"

namespace quantscope {

Forecast forecast(const ErrorBudget& budget, const Plan& plan, const Plan& sized, int64_t fileBytes,
                  const Plan& measured, const MetricValue& steady) {
  const Settings settings = budget.settingsOf(plan);
  const double ratio =
      steady.metric == budget.valueOf(0).metric ? steady.loss() / budget.lossOf(measured) : 1;
  const double scale = std::isfinite(ratio) && ratio > 0 ? ratio : 1;
  const double overhead = static_cast<double>(fileBytes) - budget.bytesOf(budget.settingsOf(sized));
  return {std::llround(budget.bytesOf(settings) + overhead), budget.valueOf(scale * budget.lossOf(settings)),
          scale, overhead};
}

double forecastLatency(const ErrorBudget& budget, const Plan& plan, const Plan* timed, double timedRatio) {
  constexpr double kClearChange = 0.1;  // a smaller one drowns in the noise of a timing
  const double ratio = budget.time().ratioToFloat(budget.settingsOf(plan));
  const double earlier = timed ? budget.time().ratioToFloat(budget.settingsOf(*timed)) : 1;
  if (std::abs(earlier - 1) < kClearChange) return timed ? ratio * timedRatio / earlier : ratio;
  // Through the float model, and through the timing.
  return std::pow(ratio, std::clamp(std::log(timedRatio) / std::log(earlier), -3.0, 3.0));
}

}  // namespace quantscope

#include "core/study/forecast.h"

#include "core/study/error_budget.h"

namespace quantscope {

Forecast forecast(const ErrorBudget& budget, const Plan& plan, const Plan& sized, int64_t fileBytes,
                  const Plan& measured, const MetricValue& steady) {
  const ErrorBudget::Settings settings = budget.settingsOf(plan);
  const double ratio =
      steady.metric == budget.valueOf(0).metric ? steady.loss() / budget.lossOf(measured) : 1;
  const double scale = std::isfinite(ratio) && ratio > 0 ? ratio : 1;
  return {fileBytes + std::llround(budget.bytesOf(settings) - budget.bytesOf(budget.settingsOf(sized))),
          budget.valueOf(scale * budget.lossOf(settings)), scale};
}

}  // namespace quantscope

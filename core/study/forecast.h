#pragma once

#include "core/plan/plan.h"
#include "core/score/metric.h"

namespace quantscope {

class ErrorBudget;

// What an edit leads to, before anything has been quantized or run.
struct Forecast {
  int64_t fileBytes = 0;
  MetricValue steady;
  double scale = 1;          // the measured loss of the earlier plan, over its predicted one
  double overheadBytes = 0;  // what its file takes beyond the budget's figure
};

// From earlier plans: one whose size is known, and one whose steady metric is.
Forecast forecast(const ErrorBudget& budget, const Plan& plan, const Plan& sized, int64_t fileBytes,
                  const Plan& measured, const MetricValue& steady);

// The latency over the float model's, by the backend's cost model. An earlier plan's timing, if there is one,
// shows how much of the predicted gain this machine has.
double forecastLatency(const ErrorBudget& budget, const Plan& plan, const Plan* timed, double timedRatio);

}  // namespace quantscope

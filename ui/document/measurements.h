#pragma once

#include <QTimer>

#include "core/advise/advice.h"
#include "core/study/estimate.h"
#include "core/study/preview.h"
#include "core/study/timing.h"
#include "ui/document/document.h"

namespace quantscope {

// What is costly to find again outlives a change of the goal.
inline bool areAlikeButForGoal(const Plan& one, const Plan& other) {
  if (one.goal == other.goal) return one == other;
  Plan aimed = one;
  aimed.goal = other.goal;
  return aimed == other;
}

// A result, which stays on show, dimmed, until that of a newer plan replaces it.
template <class Value>
struct Measured {
  std::shared_ptr<const Value> value;  // null before the first result
  SharedPlan plan;                     // that it was measured on; null once the samples have changed

  bool isFor(const SharedPlan& current) const { return value && plan == current; }
  // Whether it still holds for one layer, whatever has happened to the others.
  bool holdsFor(const Layer& layer, const Plan& current) const {
    return plan &&
           (plan.get() == &current || (plan->target == current.target && plan->judging == current.judging &&
                                       plan->schemeOf(layer) == current.schemeOf(layer)));
  }
};

template <class Value>
Measured<Value> measured(Value value, SharedPlan plan) {
  return {std::make_shared<const Value>(std::move(value)), std::move(plan)};
}

// Starts a job that computes `result` from the present workspace and plan, and then emits a signal of its
// owner.
template <class Value, class Owner>
void measureInto(Measured<Value>& result, Owner* owner, void (Owner::*changed)(), Document& document,
                 JobKind kind, const char* stage, const auto& compute) {
  document.jobs().start(
      kind, stage,
      [=, &result, workspace = document.workspace(), plan = document.sharedPlan()](const Job& job) {
        job.post([=, &result, found = measured(compute(*workspace, *plan, job.progress), plan)] {
          result = found;
          Q_EMIT(owner->*changed)();
        });
      });
}

using LayerOutputs = std::vector<std::optional<ErrorMetrics>>;

// The figures that follow every edit. The quickest come first, and the others wait for them.
class Measurements : public QObject {
  Q_OBJECT

 public:
  explicit Measurements(Document& document);

  const Measured<Estimate>& estimate() const { return estimate_; }
  const LayerEstimate* currentEstimate(size_t layer) const;  // null unless it still holds for the layer
  const Measured<Preview>& preview() const { return preview_; }
  const Measured<LayerOutputs>& layerOutputs() const { return layerOutputs_; }
  const Measured<std::optional<ErrorShares>>& shares() const { return shares_; }
  const Measured<std::optional<Latency>>& latency() const {
    return latency_;
  }  // none if it does not run at the defaults
  const Measured<std::vector<Advice>>& advice() const { return advice_; }

 Q_SIGNALS:
  void layersChanged();   // the estimate or the layers' output errors
  void outputsChanged();  // the preview, the shares or the latency
  void adviceChanged();
  void unhurried();  // Phase::Unhurried has come

 private:
  void measure();
  void runMeasure(const Job& job, const Workspace& workspace, const SharedPlan& plan);
  void takePreview(const Measured<Preview>& preview);
  void refine();
  void timePlan();
  void refreshAdvice();
  void stopHurrying();

  Document& document_;
  Measured<Estimate> estimate_;
  // By layer, as asked for since the plan or the estimate changed. A group's row asks often for each.
  mutable std::vector<std::optional<bool>> estimateHolds_;
  Measured<Preview> preview_;
  Measured<LayerOutputs> layerOutputs_;
  Measured<std::optional<ErrorShares>> shares_;
  Measured<std::optional<Latency>> latency_;
  Measured<std::vector<Advice>> advice_;

  QTimer patience_;
};

}  // namespace quantscope

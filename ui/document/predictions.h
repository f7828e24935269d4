#pragma once

#include "core/advise/suggestion.h"
#include "core/study/diagnose/layer_costs.h"
#include "core/study/forecast.h"
#include "core/study/sensitivity.h"
#include "ui/document/measurements.h"

namespace quantscope {

// What the error budget says of the plan. Once its gradients are there, none of this runs the model.
class Predictions : public QObject {
  Q_OBJECT

 public:
  explicit Predictions(Document& document);

  const std::shared_ptr<const ErrorBudget>& budget() const { return budget_; }  // null until it is known
  const Forecast* forecast() const;    // null unless it is of the present plan
  const double* latencyRatio() const;  // the same
  // Of whichever plan, for what the measurements have shown the budget to be off by.
  Forecast latestForecast() const { return forecast_.value ? *forecast_.value : Forecast(); }
  const Measured<LayerCosts>& costs() const { return costs_; }
  const Measured<Sensitivity>& sensitivity() const { return sensitivity_; }
  const std::shared_ptr<const Suggestions>& suggestions() const { return suggestions_; }  // never null

 Q_SIGNALS:
  void forecastChanged();
  void sensitivityChanged();  // and the costs
  void suggestionsChanged();

 private:
  void allot();
  void runAllot(const Job& job, const Workspace& workspace, const SharedPlan& plan, bool isFirst,
                bool suggests);
  void takeBudget(const std::shared_ptr<const ErrorBudget>& budget);
  void predict();

  Document& document_;
  std::shared_ptr<const ErrorBudget> budget_;
  SharedPlan allottedFor_;
  std::optional<Plan> suggestedFor_;  // its defaults
  Measured<Forecast> forecast_;
  Measured<LayerCosts> costs_;
  Measured<double> latencyRatio_;
  Measured<Sensitivity> sensitivity_;
  std::shared_ptr<const Suggestions> suggestions_ = std::make_shared<const Suggestions>();
};

}  // namespace quantscope

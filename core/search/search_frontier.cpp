#include <fmt/format.h>

#include "core/search/search.h"

// The plans that were not measured, as the error budget predicts them.
namespace quantscope {

std::string labelOf(double bitsPerWeight) {
  return fmt::format("{:.1f} bits", bitsPerWeight);
}

// From the measured plan that is most like it.
MetricValue Search::predict(const Metric& metric, double loss) const {
  MetricValue guess =
      budget_->valueOf(loss).metric == &metric ? budget_->valueOf(loss) : MetricValue{&metric};
  double nearest = kInfinity;
  for (const Tried& tried : tried_) {
    const MetricValue* figure = findValue(tried.point.figures, metric);
    const double ratio = loss / tried.predicted;
    if (!figure || !tried.point.measured || !(figure->loss() > 0) || !(std::abs(std::log(ratio)) < nearest))
      continue;
    nearest = std::abs(std::log(ratio));
    const double scaled =
        figure->loss() * (metric.response == Metric::Response::Flips ? std::sqrt(ratio) : ratio);
    // Errors stop adding up once they are as large as the signal.
    guess = {&metric, metric.valueAt(scaled / (1 + scaled), figure->floatValue), figure->floatValue};
  }
  return guess;
}

FrontierPoint Search::predicted(FrontierPoint point) const {
  const Settings settings = budget_->settingsOf(point.plan);
  point.bytes = std::llround(budget_->bytesOf(settings) + overheadBytes_);
  point.measured = false;
  if (!notRun_.empty()) return point;
  const Metric* headline =
      measured_.empty() ? budget_->valueOf(0).metric : measured_.front().headline().metric;
  const double loss = budget_->lossOf(settings);
  for (const Metric* metric : {headline, budget_->valueOf(0).metric, &kSqnr}) {
    if (!findValue(point.figures, *metric)) point.figures.push_back(predict(*metric, loss));
  }
  return point;
}

std::vector<FrontierPoint> Search::predictedPoints() const {
  constexpr std::array kBits{2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 5.5, 6.0, 7.0, 8.0, 10.0};
  std::vector<FrontierPoint> points;
  if (!space_ || !notRun_.empty()) return points;
  for (FrontierPoint& point : rivals()) {
    if (std::ranges::count(measured_, point.label, &FrontierPoint::label) == 0)
      points.push_back(predicted(std::move(point)));
  }
  if (space_->price() != SearchSpace::Price::Bytes) return points;

  double weights = 0;
  for (const size_t layer : freeLayers(workspace_.model(), plan_))
    weights += static_cast<double>(workspace_.model().layers[layer].source.size());
  Choice previous;
  for (const double bits : kBits) {
    const Choice choice = quietestWithin(knapsack(), weights * bits / 8);
    if (choice != std::exchange(previous, choice))
      points.push_back(predicted({.label = labelOf(8 * totalOf(knapsack(), choice).price / weights),
                                  .plan = space_->planOf(choice)}));
  }
  return points;
}

std::vector<FrontierPoint> Search::frontier() const {
  std::vector<FrontierPoint> points = measured_;
  std::ranges::move(predictedPoints(), std::back_inserter(points));
  return points;
}

}  // namespace quantscope

#include "core/search/criteria.h"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>

namespace quantscope {
namespace {

using Response = Metric::Response;

// What varies must stay ten times above the noise, which is an R² of 0.9. A user who asks for less of the
// outputs gets that.
std::optional<Limit> guardFor(const TuneGoal& goal, const Quality& searched) {
  constexpr double kKeptDb = 10;
  // The user's own evaluation of a model with one output can only be of that.
  const bool isEvaluated = goal.limitOn(kCommand) && searched.task == TaskKind::Other &&
                           std::ranges::count_if(searched.outputs, &OutputQuality::judged) == 1;
  if (std::ranges::all_of(goal.limits, isOnCost) || goal.limitOn(kPartSqnr) || isEvaluated) return {};
  const Limit* floor = goal.limitOn(kSqnr);
  return Limit{&kPartSqnr, Limit::Side::AtLeast, floor ? std::min(floor->value, kKeptDb) : kKeptDb};
}

double slackOf(const Limit& limit, double value, double floatValue) {
  constexpr double kFewFlips = 1e-3;  // keeps a count of none from seeming infinitely safe
  constexpr double kHair = 1e-6;
  const Metric& metric = *limit.metric;
  double slack = 0;
  if (metric.response == Response::None) {
    slack = std::abs(value - limit.value) / std::max(std::abs(limit.value), kHair) *
            (limit.allows(value) ? 10 : -10);
  } else {
    const double floor = metric.response == Response::Flips ? kFewFlips : 0;
    slack = (floor > 0 ? 20 : 10) * std::log10((metric.lossAt(limit.value, floatValue) + floor) /
                                               (metric.lossAt(value, floatValue) + floor));
  }
  if (std::isnan(slack)) return limit.allows(value) ? kInfinity : -kInfinity;
  return limit.allows(value) ? std::max(slack, 0.0) : std::min(slack, -kHair);
}

// What new samples may lose, where the interval's far end is `reachDb` away. Their mean of errors has an
// error of its own, which widens the reach by √2. That is added to the mean: on the interval's logarithmic
// scale, one sample that stands out would ask for 12 dB.
double roomDb(const Metric& metric, double reachDb) {
  if (metric.spread != Spread::Positive) return reachDb;
  const double wider = std::numbers::sqrt2 * reachDb;
  return metric.response == Response::Flips ? wider : 10 * std::log10(1 + wider * std::numbers::ln10 / 10);
}

}  // namespace

bool isOnCost(const Limit& limit) {
  return limit.metric == &kMegabytes || limit.metric == &kLatency;
}

Criteria::Criteria(TuneGoal goal, const Quality* labelled, const Quality* searched) : goal_(std::move(goal)) {
  if (!labelled || !searched) return;
  original_ = labelled->figures;
  guard_ = guardFor(goal_, *searched);
  for (const Limit& limit : goal_.limits) {
    if (limit.metric->response == Response::None) continue;
    const Quality& source = limit.metric->standIn ? *labelled : *searched;
    if (!findValue(source.figures, *limit.metric)) throw InputError(whyUnmeasured(*limit.metric, source));
    const MetricValue* own = findValue(searched->figures, *limit.metric);
    const bool varies = limit.metric->response == Response::Flips ||
                        limit.metric->response == Response::Relative || (own && own->labelled);
    if (!own || (varies && !limit.allows(own->worstEnd()))) unsettled_.push_back(limit.metric);
  }
}

TuneGoal::Minimize Criteria::minimize() const {
  using enum TuneGoal::Minimize;
  return goal_.minimize.value_or(limitsError() ? Size : Error);
}

bool Criteria::countsFlips() const {
  return std::ranges::any_of(goal_.limits,
                             [](const Limit& limit) { return limit.metric->response == Response::Flips; });
}

bool Criteria::limitsError() const {
  return !std::ranges::all_of(goal_.limits, isOnCost);
}

Aim Criteria::aimFor(const Judging& judging) const {
  const auto isOnTask = [](const Limit& limit) { return !isOnCost(limit) && limit.metric != &kSqnr; };
  const bool bySqnr =
      goal_.limitOn(kSqnr) || (!judging.metric.empty() && &findMetric(judging.metric) == &kSqnr);
  return bySqnr && std::ranges::none_of(goal_.limits, isOnTask) ? Aim::Outputs : Aim::Everything;
}

// Whether the limit is meant against labels, and these figures have none.
bool Criteria::lacksLabels(const Limit& limit, std::span<const MetricValue> figures) const {
  const MetricValue* meant = findValue(original_, *limit.metric);
  const MetricValue* own = findValue(figures, *limit.metric);
  return meant && meant->labelled && !(own && own->labelled);
}

std::optional<MetricValue> Criteria::guessFromStandIn(const Limit& limit,
                                                      std::span<const MetricValue> figures) const {
  const Metric& metric = *limit.metric;
  const MetricValue* meant = findValue(original_, metric);
  const MetricValue* standIn = metric.standIn ? findValue(figures, *metric.standIn) : nullptr;
  if (!meant || !meant->labelled || !standIn || standIn->labelled) return {};
  return MetricValue{&metric, metric.guess(standIn->value, meant->floatValue), meant->floatValue};
}

std::optional<MetricValue> Criteria::figureFor(const Limit& limit,
                                               std::span<const MetricValue> figures) const {
  if (lacksLabels(limit, figures)) return guessFromStandIn(limit, figures);
  const MetricValue* own = findValue(figures, *limit.metric);
  return own ? std::optional(*own) : std::nullopt;
}

std::vector<Limit> Criteria::limitsFor(std::span<const MetricValue> figures) const {
  std::vector<Limit> limits = goal_.limits;
  if (guard_ && findValue(figures, kPartSqnr)) limits.push_back(*guard_);
  return limits;
}

double Criteria::slackDb(std::span<const MetricValue> figures, bool ofCosts) const {
  double least = kInfinity;
  for (const Limit& limit : limitsFor(figures)) {
    if (isOnCost(limit) != ofCosts) continue;
    const std::optional<MetricValue> figure = figureFor(limit, figures);
    least = std::min(least, figure ? slackOf(limit, figure->value, figure->floatValue) : -kInfinity);
  }
  return least;
}

double Criteria::safeSlackDb(const Quality& quality) const {
  double least = kInfinity;
  for (const Limit& limit : limitsFor(quality.figures)) {
    if (limit.metric->response == Response::None) continue;
    const std::optional<MetricValue> figure =
        limit.metric == &kSqnr ? quality.cautiousSqnr : figureFor(limit, quality.figures);
    if (!figure) return -kInfinity;
    const double slack = slackOf(limit, figure->value, figure->floatValue);
    least = std::min(least, slack);
    if (std::ranges::count(unsettled_, limit.metric) > 0) {
      if (const auto guess = guessFromStandIn(limit, quality.figures))
        least = std::min(least, slackOf(limit, guess->value, guess->floatValue));
    } else if (std::isfinite(slack) && std::isfinite(figure->worstEnd())) {
      const double reachDb = slack - slackOf(limit, figure->worstEnd(), figure->floatValue);
      least = std::min(least, slack - roomDb(*limit.metric, reachDb));
    }
  }
  return least;
}

Diagnostics Criteria::doubtsAbout(std::span<const MetricValue> figures, const std::string& basis) const {
  Diagnostics doubts;
  for (const Limit& limit : goal_.limits) {
    if (!lacksLabels(limit, figures)) {
      std::ranges::move(applyLimits({&limit, 1}, figures, basis).doubts, std::back_inserter(doubts));
      continue;
    }
    doubts.push_back({Diagnostic::Kind::Margin,
                      fmt::format("The search's samples have no labels, so it estimated {} from the answers "
                                  "that changed. The evaluation samples show the true figure.",
                                  limit.metric->name)});
  }
  return doubts;
}

}  // namespace quantscope

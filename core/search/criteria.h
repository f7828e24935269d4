#pragma once

#include <cmath>

#include "core/score/directions.h"
#include "core/score/quality.h"
#include "core/search/tune.h"

namespace quantscope {

bool isOnCost(const Limit& limit);  // size or latency

// A goal as a search weighs it. Slack is the decibels of noise that a plan could still take on before it
// breaks a limit: negative once it has, and infinite without a limit.
class Criteria {
 public:
  // The float model on the evaluation samples, which have the labels, and on those of the search; none if it
  // cannot be run. Throws InputError for a limit that cannot be measured.
  Criteria(TuneGoal goal, const Quality* labelled, const Quality* searched);

  const TuneGoal& goal() const { return goal_; }
  TuneGoal::Minimize minimize() const;
  // The floor that the search keeps unasked, so that no output is sacrificed to the goal. May be empty.
  const std::optional<Limit>& guard() const { return guard_; }
  bool countsFlips() const;
  bool limitsError() const;
  Aim aimFor(const Judging& judging) const;  // what steers

  double slackDb(std::span<const MetricValue> figures, bool ofCosts) const;
  double safeSlackDb(const Quality& quality) const;  // what new samples should leave of it
  Diagnostics doubtsAbout(std::span<const MetricValue> figures, const std::string& basis) const;

 private:
  std::optional<MetricValue> figureFor(const Limit& limit, std::span<const MetricValue> figures) const;
  std::optional<MetricValue> guessFromStandIn(const Limit& limit, std::span<const MetricValue> figures) const;
  bool lacksLabels(const Limit& limit, std::span<const MetricValue> figures) const;
  std::vector<Limit> limitsFor(std::span<const MetricValue> figures) const;

  TuneGoal goal_;
  std::optional<Limit> guard_;
  std::vector<MetricValue> original_;
  std::vector<const Metric*> unsettled_;  // the search's samples are too few to prove even the float model
};

// Noise here is a share of the signal.
inline double noiseOfDecibels(double decibels) {
  return std::pow(10, -decibels / 10);
}
inline double decibelsOfNoise(double noise) {
  return -10 * std::log10(noise);
}

}  // namespace quantscope

#pragma once

#include <cmath>
#include <optional>
#include <tuple>

#include "core/evaluate/estimate.h"
#include "core/search/search_space.h"
#include "core/search/tune.h"

namespace quantscope {

// What the searches for a size and for a floor share: it measures whole plans, and remembers them.
class Search {
 public:
  static constexpr int kRounds = 4;  // of refining the estimates
  static constexpr int64_t kMostSamples = 256;

  using OnPoint = std::function<void(const FrontierPoint&)>;

  struct Tried {
    FrontierPoint point;
    CrossValidation::Score score;
    std::optional<Choice> choice;  // none for a uniform plan
  };

  Search(const Workspace& workspace, const Plan& plan, const Progress& progress, const OnPoint& onPoint);

  // Why plans are judged by weight error alone; empty if the model can be run.
  const std::string& notRun() const { return notRun_; }
  bool wantsIntegers() const { return plan_.defaults.activations != Activations::Float; }
  const std::vector<Tried>& tried() const { return tried_; }
  const std::vector<FrontierPoint>& frontier() const { return frontier_; }

  void measureUniform();

  // Measures each layer alone. All that follows needs this.
  void openSpace(SearchSpace::Price price);
  Knapsack knapsack() const { return space_->knapsack(); }
  Choice settle(const std::function<Choice(const Knapsack&)>& choose) {
    return space_->settle(choose, progress_);
  }
  void probe(const Choice& choice) { space_->probe(choice, progress_); }

  // Only the rewritten graph tells what a file takes beyond its free layers. This is the latest figure.
  std::optional<int64_t> overheadBytes() const { return overheadBytes_; }
  Estimate estimate(const Choice& choice);

  // With `asExported`, safeDb also allows for the plan as all samples make it, which is the one that gets
  // written.
  void measure(const Choice& choice, bool asExported);

  // Adds predicted points at other sizes.
  void sketchFrontier();

 private:
  void publish(const FrontierPoint& point);

  const Workspace& workspace_;
  const Samples& samples_;
  const Plan& plan_;
  const Progress& progress_;
  const OnPoint& onPoint_;
  std::string notRun_;

  std::optional<CrossValidation> validation_;
  std::optional<SearchSpace> space_;
  std::optional<int64_t> overheadBytes_;
  std::optional<double> logNoiseRatio_;  // of whole plans over the sum of their layers; later ones count more
  std::vector<Tried> tried_;
  std::vector<FrontierPoint> frontier_;
};

// How one kind of goal is pursued.
struct Strategy {
  using Rank = std::tuple<int, double, double>;

  void (*pursue)(Search& search, double limit);
  bool (*meets)(const FrontierPoint& point, double limit);
  // Lower is better: plans that meet the goal by what it leaves open, then the others by their miss.
  Rank (*rankOf)(const Search& search, const Search::Tried& tried, double limit);
};

extern const Strategy kWithinSize;
extern const Strategy kAboveFloor;

std::string labelOf(const Estimate& estimate);

// Noise here is a share of the signal.
inline double noiseOfDecibels(double decibels) {
  return std::pow(10, -decibels / 10);
}
inline double decibelsOfNoise(double noise) {
  return -10 * std::log10(noise);
}

}  // namespace quantscope

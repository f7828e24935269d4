#pragma once

#include <optional>

#include "core/search/criteria.h"
#include "core/search/search_space.h"
#include "core/search/tune.h"
#include "core/study/estimate.h"

namespace quantscope {

// What all strategies share: it measures whole plans, and remembers them.
class Search {
 public:
  static constexpr int kRounds = 4;  // of refining the estimates

  using OnPoint = std::function<void(const FrontierPoint&)>;

  struct Tried {
    FrontierPoint point;
    std::optional<Choice> choice;  // none for a uniform plan, and stale once `current` is false
    bool current = false;          // it is of the space that is open now
    double noise = 0;
    double slackDb = 0;  // of all limits
    double safeDb = 0;   // the slack that the limits on quality should keep on new samples
    bool meets = false;
    int64_t sampleCount = 0;
  };

  // `progress` may stop at a time limit; `patient` stops only with the job, and serves until there is a plan.
  Search(const Workspace& workspace, const Plan& plan, const TuneGoal& goal, const Progress& progress,
         const Progress& patient, const OnPoint& onPoint);

  // Why plans are judged by weight error alone; empty if the model can be run.
  const std::string& notRun() const { return notRun_; }
  bool wantsIntegers() const { return plan_.defaults.activations != Activations::Float; }
  const Criteria& criteria() const { return criteria_; }
  const std::vector<Tried>& tried() const { return tried_; }
  const std::vector<FrontierPoint>& frontier() const { return frontier_; }
  const Tried& best() const;
  std::string basisOf(const Tried& tried) const;  // "64 samples"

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
  const Tried& measure(const Choice& choice);

  // What plans keep on new data, less what their layers predict, around plans that are predicted `nearDb`.
  double gapDb(const Knapsack& knapsack, double nearDb) const;
  bool isSafe(const Tried& tried) const;

  // Holds the best plan to its exact size, and to all samples if it was chosen on fewer. If it fails, the
  // plans tried so far are forgotten, and later ones are measured in full.
  bool confirmBest();

  // Adds predicted points at other sizes.
  void sketchFrontier();

 private:
  Subset subsetOf(int64_t most) const { return Subset::of(samples_, Subset::Role::Test, {most}); }
  Criteria criteriaFor(const TuneGoal& goal) const;
  void judge(Tried& tried, const Quality& quality, const Progress& progress) const;
  std::optional<MetricValue> predict(const Metric& metric, double noise) const;
  bool confirmSize();
  void publish(const FrontierPoint& point);

  const Workspace& workspace_;
  const Samples& samples_;
  const Plan& plan_;
  const Progress& progress_;
  const Progress& patient_;
  const OnPoint& onPoint_;
  std::string notRun_;
  int64_t mostSamples_;
  bool sizesQuickly_ = true;
  Criteria criteria_;

  std::optional<CrossValidation> validation_;
  std::optional<SearchSpace> space_;
  std::optional<int64_t> overheadBytes_;
  std::vector<Tried> tried_;
  std::vector<FrontierPoint> frontier_;
};

// The strategies, each in a file of its own.
void fitWithinSize(Search& search);
void keepAboveFloor(Search& search);
enum class Toward { Cheaper, Quieter };  // where to go from a plan that meets the goal
void bisectFrontier(Search& search, Toward toward);

std::string labelOf(const Estimate& estimate);

}  // namespace quantscope

#pragma once

#include <optional>

#include "core/search/criteria.h"
#include "core/search/cross_validation.h"
#include "core/search/search_space.h"
#include "core/search/tune.h"
#include "core/study/estimate.h"

namespace quantscope {

// What all strategies share: it measures the few whole plans that they allot, and remembers them.
class Search {
 public:
  using OnPoint = std::function<void(const FrontierPoint&)>;

  struct Tried {
    FrontierPoint point;
    std::optional<Choice> choice;  // none for a uniform plan, and stale once `current` is false
    bool current = false;          // it is of the space that is open now
    double predicted = 0;          // by the error budget
    double noise = 0;              // as measured, if it was
    double slackDb = 0;            // of all limits
    double safeDb = 0;             // the slack that the limits on quality should keep on new samples
    bool meets = false;
    int64_t sampleCount = 0;
    std::string basis;  // "64 samples"; empty if it was not run
  };

  // `progress` may stop at a time limit; `patient` stops only with the job.
  Search(const Workspace& workspace, Plan plan, const TuneGoal& goal, const Progress& progress,
         const Progress& patient, const OnPoint& onPoint);

  // Why plans are judged by weight error alone; empty if the model can be run.
  const std::string& notRun() const { return notRun_; }
  bool wantsIntegers() const { return plan_.defaults.activations != Activations::Float; }
  const Criteria& criteria() const { return criteria_; }
  const std::vector<Tried>& tried() const { return tried_; }
  const Tried& best() const;
  std::vector<FrontierPoint> frontier() const;  // the measured plans, and predicted ones at other sizes

  // Prices every layer at every width. All that follows needs this.
  void openSpace(SearchSpace::Price price);
  const Knapsack& knapsack() const { return space_->knapsack(); }

  Estimate estimate(const Choice& choice);  // rounded to nearest, which is quick and takes as much room
  const Tried& measure(const Choice& choice);

  // What plans keep on new data, less what their layers predict, around plans that are predicted `nearDb`.
  double gapDb(double nearDb) const;
  bool isSafe(const Tried& tried) const;

  // Holds the best plan to its exact size, and to all samples if it was chosen on fewer. If it fails, the
  // plans tried so far are forgotten, and later ones are measured in full.
  bool confirmBest();

  void measureRivals();      // the uniform plans that are predicted to be about as good, and no larger
  void measureLastResort();  // the first of them, whatever the time

 private:
  Subset subsetOf(int64_t most) const { return Subset::of(samples_, Subset::Role::Test, {most}); }
  Criteria criteriaFor(const TuneGoal& goal) const;
  std::vector<FrontierPoint> rivals() const;
  void measureUniform(FrontierPoint point, const Progress& progress);
  void judge(Tried& tried, const Quality& quality, const Progress& progress) const;
  void publish(const FrontierPoint& point);
  bool confirmSize();
  bool confirmRounding();
  std::vector<FrontierPoint> predictedPoints() const;
  FrontierPoint predicted(FrontierPoint point) const;
  MetricValue predict(const Metric& metric, double loss) const;

  const Workspace& workspace_;
  const Samples& samples_;
  Plan plan_;
  const Progress& progress_;
  const Progress& patient_;
  const OnPoint& onPoint_;
  std::string notRun_;
  int64_t mostSamples_;
  Criteria criteria_;
  Subset subset_;  // that plans are compared on
  std::shared_ptr<const ErrorBudget> budget_;
  std::optional<CrossValidation> validation_;  // only for limits on the error
  std::optional<SearchSpace> space_;
  double overheadBytes_ = 0;  // what the latest file takes beyond the budget's figure
  bool offersGptq_ = true;
  int64_t excessBytes_ = 0;  // and a fitted file beyond one that is rounded to nearest
  std::vector<Tried> tried_;
  std::vector<FrontierPoint> measured_;
};

// The strategies, each in a file of its own.
void fitWithinSize(Search& search);
void keepAboveFloor(Search& search);
enum class Toward { Cheaper, Quieter };  // where to go from a plan that meets the goal
void bisectFrontier(Search& search, Toward toward);

std::string labelOf(double bitsPerWeight);

}  // namespace quantscope

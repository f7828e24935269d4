#pragma once

#include "core/search/tune.h"

namespace quantscope::cli {

class Options;

struct JudgingFlags {
  Judging given;
  std::vector<Limit> limits;  // gates, or for `tune` the goal
};

void addJudgingOptions(Options& options, JudgingFlags& flags);
void addLimitOptions(Options& options, JudgingFlags& flags);  // with --evaluate
// The released goals are limits too, so these come before addLimitOptions().
void addGoalOptions(Options& options, TuneGoal& goal, std::vector<Limit>& limits);

// What is not given stays as the plan file has it.
Judging overlayJudging(Judging stored, const JudgingFlags& flags);

}  // namespace quantscope::cli

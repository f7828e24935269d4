#pragma once

#include "core/search/tune.h"

namespace quantscope::cli {

class Options;

struct JudgingFlags {
  Judging given;
  std::vector<Limit> limits;  // for `tune`, those on metrics are the goal
};

void addJudgingOptions(Options& options, JudgingFlags& flags);
void addLimitOptions(Options& options, JudgingFlags& flags);  // with --evaluate
// Other spellings of limits. Each opens the group that addLimitOptions() goes on with.
void addOutputLimitOptions(Options& options, std::vector<Limit>& limits);
void addGoalOptions(Options& options, TuneGoal& goal, std::vector<Limit>& limits);

// What is not given stays as the plan file has it.
Judging overlayJudging(Judging stored, const JudgingFlags& flags);

}  // namespace quantscope::cli

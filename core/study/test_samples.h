#pragma once

#include <string>

#include "core/base/progress.h"
#include "core/plan/plan.h"
#include "core/run/subset.h"
#include "core/study/workspace.h"

namespace quantscope {

// An even `most` of the samples that may judge a plan. Weights do far better on the samples that they were
// fitted to, so of those only the held-out ones count.
SampleRange testSamples(const Workspace& workspace, const Plan& plan, const Samples& samples, int64_t most,
                        const Progress& progress);

// Of the evaluation samples.
inline SampleRange testSamples(const Workspace& workspace, const Plan& plan, int64_t most,
                               const Progress& progress) {
  return testSamples(workspace, plan, *workspace.data().evaluation, most, progress);
}

// For the figures that a plan is told by: all evaluation samples, pooled as Objective::pool() says.
SampleRange allTestSamples(const Workspace& workspace, const Plan& plan, const Progress& progress);

// Why the plan's figures say nothing of other inputs, and so meet no gate; empty if they do.
std::string whyUntested(const Workspace& workspace, const Plan& plan, const Progress& progress);

}  // namespace quantscope

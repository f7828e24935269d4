#pragma once

#include "core/plan/plan.h"
#include "core/run/subset.h"
#include "core/study/workspace.h"

namespace quantscope {

struct Encoding;

// Enough to hold a file against its preview, or to split an error by its causes.
inline constexpr Budget kSpotCheck{.samples = 32, .tokens = 400};

// Those of the samples that may judge an encoding. Weights do far better on the samples that they were fitted
// to, so of those only the held-out ones count.
Subset testSamples(const Workspace& workspace, const Encoding& encoding, const Samples& samples,
                   Budget budget = {});

// The same for a plan; by default of the evaluation samples.
Subset testSamples(const Workspace& workspace, const Plan& plan, Budget budget, const Progress& progress,
                   const Samples* samples = nullptr);

// For the figures that a plan is told by: all evaluation samples, pooled as Objective::pool() says.
Subset allTestSamples(const Workspace& workspace, const Encoding& encoding);

// Why the plan's figures say nothing of other inputs, and so meet no limit; empty if they do.
std::string whyUntested(const Workspace& workspace, const Plan& plan, const Progress& progress);

}  // namespace quantscope

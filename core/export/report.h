#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "core/analysis/advice.h"
#include "core/analysis/layer_detail.h"
#include "core/analysis/preview.h"
#include "core/analysis/sensitivity.h"
#include "core/analysis/tune.h"
#include "core/export/verdict.h"

namespace quantscope {

// Slow findings about this plan that the caller already has. The report shows those that are given.
struct Findings {
  std::optional<Verdict> verdict;
  std::optional<Sensitivity> sensitivity;
  std::vector<FrontierPoint> frontier;
};

// All that the PDF and the CSV say, as one value.
struct Report {
  std::shared_ptr<const Model> model;
  Plan plan;
  Findings findings;
};

Report buildReport(const Workspace& workspace, const Plan& plan, Findings findings,
                   const Progress& progress = {});

}  // namespace quantscope

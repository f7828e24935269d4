#pragma once

#include "core/advise/advice.h"
#include "core/score/goal_check.h"
#include "core/study/sensitivity.h"

namespace quantscope {

// What is known of each layer's part in a plan's error. The last two may be empty or null.
struct LayerEvidence {
  const Estimate& estimate;
  std::span<const std::optional<ErrorMetrics>> outputs;
  const Sensitivity* sensitivity = nullptr;
};

struct Blame {
  std::vector<size_t> layers;  // the quantized ones, worst first
  std::string basis;           // completes "the layers …"
};

// Figures of different kinds do not compare, so the best kind that every layer has decides.
Blame rankByHarm(const LayerEvidence& evidence);

class ErrorBudget;

bool isLossPlain(const Quality& quality);  // beyond doubt

// For a plain loss: the layers that the budget blames, and the cheapest change that removes most of it.
// Without a budget, it only says so where the task is lost. A part of the goal that the plan `misses` counts
// as a plain loss.
std::optional<Advice> adviseOnLoss(const Plan& plan, const Quality& quality, const ErrorBudget* budget,
                                   const GoalCheck::Part* misses = nullptr);
std::optional<Advice> adviseOnLoss(const Workspace& workspace, const Plan& plan, const Quality& quality,
                                   const Progress& progress, const GoalCheck::Part* misses = nullptr);

}  // namespace quantscope

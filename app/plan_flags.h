#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/plan/folder_plan.h"
#include "core/plan/plan.h"

namespace quantscope::cli {

class Options;

// What the flags ask of a plan. What is not given stays as the plan file or the target has it.
struct PlanFlags {
  std::filesystem::path file;
  std::filesystem::path saveTo;
  std::string kept;  // the name of the plan to start from
  std::string keepAs;
  std::optional<std::string> target;
  std::optional<Format> weights;
  std::optional<Symmetry> symmetry;
  std::optional<Granularity> granularity;
  std::optional<RangeMethod> range;
  std::optional<Rounding> rounding;
  std::optional<Activations> activations;
  std::optional<RangeMethod> activationRange;
  bool reduceRange = false;
  std::optional<bool> plainDequantize;
  std::optional<Precision> precision;
  std::vector<std::pair<std::string, Precision>> nodePrecisions;  // globs
  std::optional<int64_t> minElements;
  std::vector<std::pair<std::string, Format>> layers;  // globs, in the order given
  std::vector<std::string> sharedScales;
};

void addPlanOptions(Options& options, PlanFlags& plan);

// With the flags that hold for every layer.
Plan basePlan(Plan plan, const PlanFlags& flags);

// Adds the flags that name layers. Throws InputError for entries and globs that the model lacks.
Plan fitPlan(Plan plan, const PlanFlags& flags, const Model& model);

// Throws InputError if --keep-as has no file to keep the plan in, or one whose kept plans cannot be read.
void checkKeeping(const PlanFlags& flags);

// To the file of --save-plan, which goes on keeping the plans that it keeps.
void saveWithKept(FolderPlan plans, const PlanFlags& flags);

}  // namespace quantscope::cli

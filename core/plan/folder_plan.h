#pragma once

#include "core/plan/plan.h"

namespace quantscope {

// What one plan file says about the models of a folder. They share their samples.
struct FolderPlan {
  Plan common;                         // for each model without an entry
  std::map<std::string, Plan> models;  // by their paths within the folder; their `data` is unused

  // The model's path may start outside the folder.
  Plan planFor(const std::filesystem::path& model) const;
  void assign(const std::filesystem::path& name, Plan plan);  // leaves no entry that says what `common` says
};

// Without entries, these are the same as the functions of plan_file.h.
std::string folderPlanToJson(const FolderPlan& plan, const std::filesystem::path& folder = {});
void saveFolderPlan(const FolderPlan& plan, const std::filesystem::path& path);
FolderPlan loadFolderPlan(const std::filesystem::path& path);

}  // namespace quantscope

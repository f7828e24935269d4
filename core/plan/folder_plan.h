#pragma once

#include "core/base/diagnostic.h"
#include "core/model/model_folder.h"
#include "core/plan/plan.h"

namespace quantscope {

// What one plan file says about the models of a folder. They share their samples.
struct FolderPlan {
  Plan common;                         // for each model without an entry
  std::map<std::string, Plan> models;  // by their paths within the folder; their `data` is unused

  // The model's path may start outside the folder.
  Plan planFor(const std::filesystem::path& model) const;
  void assign(const std::filesystem::path& name, Plan plan);  // leaves no entry that says what `common` says

  // A warning of the entries that serve none of the folder's models, if there are any.
  Diagnostics strayEntries(const ModelFolder& folder) const;
  // Takes over the plans that an earlier file keeps, but for those of the same names.
  void inheritKept(const FolderPlan& earlier);
};

// Without entries, this is the same as planToJson().
std::string folderPlanToJson(const FolderPlan& plan, const std::filesystem::path& folder = {});
void saveFolderPlan(const FolderPlan& plan, const std::filesystem::path& path);
FolderPlan loadFolderPlan(const std::filesystem::path& path);

}  // namespace quantscope

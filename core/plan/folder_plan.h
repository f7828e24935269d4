#pragma once

#include "core/base/diagnostic.h"
#include "core/model/model_folder.h"
#include "core/plan/plan.h"

namespace quantscope {

using PlansByName = std::map<std::filesystem::path, Plan>;  // of a folder's models

// What one plan file says about the models of a folder. They share their samples.
struct FolderPlan {
  Plan common;                         // for each model without an entry
  std::map<std::string, Plan> models;  // by their paths within the folder; their `data` is unused

  // The model's path may start outside the folder.
  Plan planFor(const std::filesystem::path& model) const;
  void assign(const std::filesystem::path& name, Plan plan);  // leaves no entry that says what `common` says

  void setData(const DataSettings& data);  // which may outdate safeguards

  // A goal's size is the folder's total, so each model's goal gets this one's, or none.
  void shareSizeOf(const Goal& goal);

  // A warning of the entries that serve none of the folder's models, if there are any.
  Diagnostics strayEntries(const ModelFolder& folder) const;
  // Takes over the plans that an earlier file keeps, but for those of the same names.
  void inheritKept(const FolderPlan& earlier);
};

inline constexpr int kPlanVersion = 3;

// Takes a byte-order mark, CRLF, any letter case, comments and trailing commas. Throws InputError that
// names an unknown key, a wrong value or a newer version with its place.
FolderPlan folderPlanFromJson(std::string_view text, const std::filesystem::path& folder = {});
// Paths to samples are written relative to `folder` where they lie below it.
std::string folderPlanToJson(const FolderPlan& plan, const std::filesystem::path& folder = {});
void saveFolderPlan(const FolderPlan& plan, const std::filesystem::path& path);
FolderPlan loadFolderPlan(const std::filesystem::path& path);

}  // namespace quantscope

#include "core/plan/folder_plan.h"

namespace quantscope {

Plan FolderPlan::planFor(const std::filesystem::path& model) const {
  const std::string path = "/" + std::filesystem::absolute(model).lexically_normal().generic_string();
  const std::string* longest = nullptr;
  for (const auto& [name, entry] : models) {
    if (path.ends_with("/" + name) && (!longest || name.size() > longest->size())) longest = &name;
  }
  Plan plan = longest ? models.at(*longest) : common;
  plan.data = common.data;
  return plan;
}

void FolderPlan::assign(const std::filesystem::path& name, Plan plan) {
  plan.data = common.data;
  models.erase(name.generic_string());
  if (plan == common) return;
  plan.data = {};
  models.emplace(name.generic_string(), std::move(plan));
}

}  // namespace quantscope

#pragma once

#include "core/project/project.h"
#include "core/search/tune.h"

namespace quantscope {

struct TunedMember {
  Tuned tuned;
  PlansByName partners;  // the other models that were tuned with it
};

// tunePlan() for one of a folder's models. It gets its share of a size, and a limit on what it writes with
// other models tunes them all.
TunedMember tuneMember(const std::shared_ptr<const Workspace>& workspace, const ModelFolder& folder,
                       const FolderPlan& plans, TuneGoal goal, const Progress& progress,
                       const std::function<void(const FrontierPoint&)>& onPoint);

}  // namespace quantscope

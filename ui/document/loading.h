#pragma once

#include <string>

#include "ui/document/document.h"

// The slow halves of opening things, which run on a worker.
namespace quantscope {

struct Loaded {
  SharedWorkspace workspace;
  Plan plan;                // its `data` names the samples that the workspace really has
  std::string planProblem;  // why the plan is not the one asked for

  std::string samplesProblem;  // likewise for the samples
  std::optional<ModelFolder> folder;
  FolderPlan plans;  // of that folder
};

// Throws only if the model cannot be read: a bad plan gives the default one, bad samples synthetic ones.
Loaded loadModel(const OpenRequest& request, const Progress& progress);
Loaded loadMember(const ModelFolder& folder, const std::filesystem::path& name, const FolderPlan& plans,
                  const Progress& progress);
Loaded reloadModel(const std::filesystem::path& path, const DataSettings& settings, const Progress& progress);

// Throws InputError unless the samples can be read and suit the model.
SharedWorkspace loadSamples(const Workspace& current, const DataSettings& settings, const Progress& progress);

// Throws if the plan is unusable. `given` is laid over its samples, or over the current ones if it names
// none. Bad samples leave the current ones in place.
Loaded loadPlanFile(const std::filesystem::path& path, const DataSettings& given,
                    const SharedWorkspace& current, const DataSettings& currentSettings,
                    const Progress& progress);

}  // namespace quantscope

#pragma once

#include "core/base/staging.h"
#include "core/decode/model_data.h"
#include "core/export/export_model.h"
#include "core/plan/folder_plan.h"

namespace quantscope {

// A folder laid out as its source, with the configuration and the tokenizer, which appears whole or not at
// all. It replaces an earlier export, but no folder that holds anything else. Throws InputError.
class StagedFolder {
 public:
  StagedFolder(const ModelFolder& source, std::span<const FolderMember> members, const DataSettings& data,
               const std::filesystem::path& destination);

  std::filesystem::path stagedPath(const std::filesystem::path& name) const {
    return staging_->path() / name;
  }
  std::filesystem::path finalPath(const std::filesystem::path& staged) const;
  bool wouldHold(const std::filesystem::path& path) const;

  void commit();

 private:
  std::vector<std::filesystem::path> checkReplaceable() const;  // returns the files that would be replaced

  std::filesystem::path destination_;
  std::vector<std::filesystem::path> models_;  // these two are relative
  std::vector<std::filesystem::path> companions_;
  std::optional<Staging> staging_;
};

struct ExportedFolder {
  std::vector<Exported> models;  // in the folder's order, up to the first that failed its verification
  Diagnostics warnings;          // of models that the samples do not suit
  bool isWritten = false;
};

// `open` has one of the models, and lends it its caches.
ExportedFolder exportFolder(const ModelFolder& source, const FolderPlan& plans, const Workspace& open,
                            const std::filesystem::path& destination, Verification verification,
                            const Progress& progress = {});

}  // namespace quantscope

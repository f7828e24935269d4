#pragma once

#include "core/base/staging.h"
#include "core/data/companions.h"
#include "core/export/export_model.h"
#include "core/plan/folder_plan.h"
#include "core/project/model_data.h"

namespace quantscope {

// A folder laid out as its source, with the configuration and the tokenizer, which appears whole or not at
// all. It replaces only a folder whose files are all as an export wrote them. Throws InputError.
class StagedFolder {
 public:
  StagedFolder(const ModelFolder& source, std::span<const FolderMember> members, const DataSettings& data,
               const std::filesystem::path& destination, const Progress& progress);

  const Companions& companions() const { return companions_; }
  DataFileName dataFileName() const { return dataFileName_; }
  bool replacesAnExport() const { return replacesAnExport_; }

  std::filesystem::path stagedPath(const std::filesystem::path& name) const {
    return staging_->path() / name;
  }
  std::filesystem::path finalPath(const std::filesystem::path& staged) const;
  bool wouldHold(const std::filesystem::path& path) const;

  void commit(const Progress& progress);

 private:
  std::vector<std::filesystem::path> replacedFiles() const;
  void checkReplaceable(const Progress& progress) const;
  void declareDataFiles() const;

  std::filesystem::path destination_;
  std::vector<std::filesystem::path> models_;  // relative
  Companions companions_;
  DataFileName dataFileName_ = DataFileName::Dotted;
  bool replacesAnExport_ = false;
  std::optional<Staging> staging_;
};

struct ExportedFolder {
  std::vector<Exported> models;  // in the folder's order, up to the first that failed its verification
  Diagnostics warnings;          // of models that the samples do not suit, and of the plan's unused entries
  Companions companions;
  bool isWritten = false;
};

// `open` has one of the models, and lends it its caches.
ExportedFolder exportFolder(const ModelFolder& source, const FolderPlan& plans, const Workspace& open,
                            const std::filesystem::path& destination, Verification verification,
                            const Progress& progress = {});

}  // namespace quantscope

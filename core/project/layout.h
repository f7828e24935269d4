#pragma once

#include "core/data/companions.h"
#include "core/project/project.h"

namespace quantscope {

// How a project's export lies on disk. Models are staged where they can be verified, and only commit() puts
// them in their place, so an earlier export is whole after a stop or an error. All of it throws InputError.
class Layout {
 public:
  using Files = std::vector<std::filesystem::path>;  // of one model, its own first

  struct Placed {
    std::vector<Files> files;  // in the order in which they were staged
    Diagnostics warnings;
    std::optional<Companions> companions;
  };

  virtual ~Layout() = default;

  virtual Files stage(const Project::Member& member, const Network& network, const Progress& progress) = 0;
  virtual Placed commit(const Progress& progress) = 0;

  virtual const std::filesystem::path& destination() const = 0;
  virtual bool replacesAnExport() const = 0;
  virtual bool takesFailedModels() const { return false; }  // where it replaces nothing
};

// For a project of one model. Where the user named only its folder, the file `isRecorded` there, and replaces
// only what an export wrote.
std::unique_ptr<Layout> fileLayout(const Project& project, const std::filesystem::path& file,
                                   bool isRecorded = false);

// As the project's own folder, with the configuration and the tokenizer. It appears whole or not at all, and
// replaces only a folder whose files are all as an export wrote them.
std::unique_ptr<Layout> folderLayout(const Project& project, const std::filesystem::path& folder,
                                     const Progress& progress);

}  // namespace quantscope

#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "core/export/verdict.h"
#include "core/model/network_writer.h"
#include "core/study/estimate.h"
#include "core/study/preview.h"

namespace quantscope {

enum class Verification {
  None,      // only the graph's connections are checked
  Required,  // a stop discards the file
  Optional,  // a stop keeps the file, unverified
  Thorough,  // required, and the preview and the unoptimized run take all samples too, not a subset
};

struct Exported {
  std::vector<std::filesystem::path>
      files;  // the model first; none if it failed and an earlier export was kept
  Estimate estimate;
  std::optional<Preview> preview;
  Verdict verdict;
};

// Throws InputError if the target needs shapes that are still open.
void requireExportable(const Workspace& workspace, const Plan& plan);

// Writes beside `path` and reopens the file there. To verify it, previews the plan, runs the file with
// optimizations off and on, and holds it against the preview. Only commit() puts the file in its place, so an
// earlier export is whole after a stop or an error. See also checkDestination().
class StagedExport {
 public:
  StagedExport(const Workspace& workspace, const Plan& plan, const std::filesystem::path& path,
               Verification verification, const Progress& progress,
               DataFileName dataFileName = DataFileName::Dotted);

  const Verdict& verdict() const { return exported_.verdict; }  // whose files are the staged ones

  // A file that failed its verification, or that the caller does not accept, replaces no earlier one.
  Exported commit(bool isAccepted = true);

 private:
  std::filesystem::path path_;
  Exported exported_;
  std::optional<StagedModel> staged_;
};

// Both steps at once.
Exported exportModel(const Workspace& workspace, const Plan& plan, const std::filesystem::path& path,
                     Verification verification, const Progress& progress = {});

}  // namespace quantscope

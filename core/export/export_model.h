#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "core/evaluate/estimate.h"
#include "core/evaluate/preview.h"
#include "core/export/verdict.h"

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
// optimizations off and on, and holds it against the preview. Only then does the file take its place, so an
// earlier export is whole after a stop, an error or a failed verification. See also checkDestination().
Exported exportModel(const Workspace& workspace, const Plan& plan, const std::filesystem::path& path,
                     Verification verification, const Progress& progress = {});

}  // namespace quantscope

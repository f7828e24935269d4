#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "core/evaluate/estimate.h"
#include "core/evaluate/preview.h"
#include "core/export/verdict.h"

namespace quantscope {

struct Exported {
  std::vector<std::filesystem::path> files;  // the model first
  Estimate estimate;
  std::optional<Preview> preview;
  Verdict verdict;
  bool withdrawn = false;  // verification failed, so the file that was there before is back in place
};

// Writes atomically, then reopens and checks the file. With `verify` it also previews the plan, runs
// the file with optimizations off and on, and holds it against the preview. Throws InputError if
// `path` is the source or one of its data files. After a stop, an error or a failed verification, an
// earlier export at `path` is whole.
Exported exportModel(const Workspace& workspace, const Plan& plan, const std::filesystem::path& path,
                     bool verify, const Progress& progress = {});

}  // namespace quantscope

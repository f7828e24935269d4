#pragma once

#include <vector>

#include "app/job.h"

namespace quantscope::cli {

// What a subcommand does with one model. It may change the job's plan.
using Work = Outcome (*)(Job& job, const Arguments& arguments, const Progress& progress);

bool isFolder(const std::filesystem::path& path);

// Does the work on each model of a folder, with one plan file and one export for all.
std::vector<Outcome> runOnFolder(const std::filesystem::path& folder, const Arguments& arguments, Work work,
                                 const Progress& progress);

// Does the work on the model that the arguments name, or on each model of that folder, and shows the outcome.
Status runOnModelOrFolder(const Arguments& arguments, Work work, const Progress& progress,
                          Detail detail = Detail::Tables);

// The file itself, or the only model of a folder. Throws InputError if it has several.
std::filesystem::path loneModelAt(const std::filesystem::path& path);

}  // namespace quantscope::cli

#pragma once

#include <filesystem>
#include <string>

#include "core/evaluate/metric.h"
#include "core/evaluate/workspace.h"

namespace quantscope {

// Throws InputError unless it can be split into words, and names the file by {model}.
void checkCommand(const std::string& command);

// The metric `command`: the number that the user's program prints last for this file, and for the float
// model. Throws InputError, with the end of its output, if it fails or prints none.
Figure evaluateFile(const Workspace& workspace, const std::string& command, const std::filesystem::path& file,
                    const Progress& progress = {});

// The same for a plan, through a temporary export. Cached.
Figure evaluatePlan(const Workspace& workspace, const std::string& command, const Plan& plan,
                    const Progress& progress = {});

}  // namespace quantscope

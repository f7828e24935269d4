#pragma once

#include <filesystem>
#include <string>

#include "core/score/metric.h"
#include "core/study/workspace.h"

namespace quantscope {

// Throws InputError unless it can be split into words, and names the file by {model}.
void checkCommand(const std::string& command);

// The number that the user's program prints last for a file. It sees links to the file's folder, and so
// leaves nothing there. Throws InputError, with the end of its output, if it fails or prints none.
double evaluateApart(const std::string& command, const std::filesystem::path& file, const Progress& progress);

// The metric `command`: that number for this file where it lies, and for the float model.
MetricValue evaluateFile(const Workspace& workspace, const std::string& command,
                         const std::filesystem::path& file, const Progress& progress = {});

// The same for a plan, through a temporary export that has the float model's companions around it. Cached.
MetricValue evaluatePlan(const Workspace& workspace, const std::string& command, const Plan& plan,
                         const Progress& progress = {});

}  // namespace quantscope

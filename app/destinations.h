#pragma once

#include <filesystem>
#include <vector>

#include "app/arguments.h"
#include "core/data/samples.h"

namespace quantscope::cli {

// Where each model's export goes; empty paths without -o. In a folder, exports take their models' file
// names, and equal names are told apart by the models' folders. Creates the folder for several models.
std::vector<std::filesystem::path> exportPaths(const Arguments& arguments);

// Throws InputError if one of the outputs would replace something that the command
// reads, or one another, or cannot be written.
void checkDestinations(const Arguments& arguments, const std::vector<std::filesystem::path>& outputs,
                       const Model& model, const Data& data);

}  // namespace quantscope::cli

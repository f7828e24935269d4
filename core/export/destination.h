#pragma once

#include <filesystem>

#include "core/model/model.h"
#include "core/plan/data_settings.h"

namespace quantscope {

// The guard of every file that is written: exports, reports and plans.

// Throws InputError if writing to `path` would replace the model, its data, a sample or the labels, through
// any link, or if it cannot be written.
void checkDestination(const std::filesystem::path& path, const Model& model, const DataSettings& data);

// The same for one more input; `what` completes "PATH holds".
void refuseIfSame(const std::filesystem::path& path, const std::filesystem::path& input,
                  std::string_view what);

bool isSameFile(const std::filesystem::path& a,
                const std::filesystem::path& b);  // even if it is yet to be made

}  // namespace quantscope

#pragma once

#include <filesystem>

#include "core/data/samples.h"

namespace quantscope {

// The guard of every file that is written: exports, reports and plans.

// Throws InputError if writing to `path` would replace the model, its weights or configuration, or any file
// that the samples are made from, through any link, or if it cannot be written.
void checkDestination(const std::filesystem::path& path, const Model& model, const Data& data = {});

// The same for one more input; `what` completes "PATH holds".
void refuseIfSame(const std::filesystem::path& path, const std::filesystem::path& input,
                  std::string_view what);

bool liesIn(const std::filesystem::path& path, const std::filesystem::path& folder);
bool isSameFile(const std::filesystem::path& a,
                const std::filesystem::path& b);  // even if it is yet to be made

}  // namespace quantscope

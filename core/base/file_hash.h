#pragma once

#include <filesystem>
#include <string>

#include "core/base/progress.h"

namespace quantscope {

// In hexadecimal. Throws InputError.
std::string sha256Of(const std::filesystem::path& path, const Progress& progress);

}  // namespace quantscope

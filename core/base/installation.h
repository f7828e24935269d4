#pragma once

#include <filesystem>

namespace quantscope {

std::filesystem::path programFile();

// The folder that holds the program's `bin`, `lib` and `share`, in a build tree or an installation.
std::filesystem::path installationFolder();

}  // namespace quantscope

#pragma once

#include <string>
#include <vector>

#include "core/base/progress.h"

namespace quantscope {

// Splits at spaces outside single or double quotes, and expands nothing. Throws InputError.
std::vector<std::string> splitCommand(std::string_view line);

struct ProgramResult {
  int status = 0;      // −1 if a signal ended it
  std::string output;  // its end only, like the next
  std::string errors;
};

// Starts the program without a shell, and waits. A stop ends it and all that it started. Throws InputError if
// it cannot be started.
ProgramResult runProgram(const std::vector<std::string>& words, const Progress& progress);

}  // namespace quantscope

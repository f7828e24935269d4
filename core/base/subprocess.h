#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/base/progress.h"

namespace quantscope {

// Splits at spaces outside single or double quotes, and expands nothing. Throws InputError.
std::vector<std::string> splitCommand(std::string_view line);

struct Program {
  std::vector<std::string> words;
  std::map<std::string, std::string> environment;         // beside this process's
  std::filesystem::path folder;                           // to work in
  std::function<void(std::string_view output)> onOutput;  // gets its end so far
  bool inForeground = false;  // it has this process's streams, and signals are passed on to it
};

struct ProgramResult {
  int status = 0;      // the negative number of a signal that ended it
  std::string output;  // its end only, like the next
  std::string errors;
};

// Starts the program without a shell, and waits. A stop ends it and all that it started. Throws InputError if
// it cannot be started.
ProgramResult runProgram(const Program& program, const Progress& progress);

}  // namespace quantscope

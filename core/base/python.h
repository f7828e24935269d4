#pragma once

#include <filesystem>
#include <string>

#include "core/base/json.h"
#include "core/base/progress.h"

// The bridge to the package in python/quantscope, which runs in the user's own Python.
namespace quantscope {

// For the whole process: an interpreter, or an environment's folder. Safe from any thread.
void choosePython(const std::filesystem::path& interpreter);
std::filesystem::path chosenPython();  // empty if none is

// The chosen one, or else QUANTSCOPE_PYTHON, or else python3.
std::filesystem::path pythonInterpreter();

// The folder that holds the package.
std::filesystem::path pythonFolder();

// Runs a module such as "quantscope.preprocess" in a temporary folder, where it finds the request as
// request.json, and leaves answer.json; further files may go either way. Lines of "DONE TOTAL" that it prints
// are the stage's progress. Throws InputError with the last line of standard error if there is no answer.
JsonValue askPython(const std::string& module, const std::string& request,
                    const std::filesystem::path& folder, const std::string& stage, const Progress& progress);

}  // namespace quantscope

#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

// Where ONNX Runtime and its plug-ins lie. Nothing is loaded, and no Python is started.
namespace quantscope {

// These throw InputError if there is none.
std::filesystem::path carriedRuntime();
// `place` is the library, a folder that holds it, a Python environment, or that environment's interpreter.
std::filesystem::path findRuntime(const std::filesystem::path& place);

// The providers that other packages bring into the library's Python environment, by their file's name: "qnn".
std::map<std::string, std::filesystem::path> findPlugIns(const std::filesystem::path& library);

// CUDA's, cuDNN's and TensorRT's libraries, as pip puts them into that environment, where the system's loader
// does not look. Each comes after those that it needs.
std::vector<std::filesystem::path> findNvidiaLibraries(const std::filesystem::path& library);

}  // namespace quantscope

#pragma once

#include <filesystem>

#include "core/base/installation.h"

namespace quantscope::test {

// The Python environment that `./dev test` fills with ONNX Runtime, the QNN compiler and OpenVINO.
inline std::filesystem::path runtimesEnvironment() {
  return installationFolder() / "tests/pypi";
}

// The library that comes with the headers, and the oldest that is taken.
inline std::filesystem::path oldestRuntime() {
  return installationFolder() / "tests/libonnxruntime.so";
}

}  // namespace quantscope::test

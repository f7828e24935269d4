#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "core/runtime/runtime.h"
#include "core/runtime/session.h"

// Runtimes other than ONNX Runtime are not carried. A adapter, which is a module of python/quantscope,
// reaches one in the user's Python, and in a process of its own, since some compilers crash.
namespace quantscope {

struct AdapterRequest {
  std::string_view adapter;
  std::filesystem::path model;
  std::filesystem::path baseline;  // to be timed beside it on the first feed; may be empty
  std::span<const Feed> feeds;     // none for a adapter that only compiles
};

struct AdapterAnswer {
  RuntimeInfo runtime;
  std::string problem;      // why it does not take the model
  bool isEmulated = false;  // its device is software
  std::optional<double> tokensPerSecond;
  std::string warning;
  std::optional<Partition> partition;
  std::optional<KernelCensus> kernels;
  std::vector<std::vector<Tensor>> outputs;      // for each feed
  std::vector<std::pair<double, double>> turns;  // the milliseconds of the baseline and of the model
};

// Throws InputError if Python or the runtime is not installed.
AdapterAnswer askAdapter(const AdapterRequest& request, const std::string& stage, const Progress& progress);

}  // namespace quantscope

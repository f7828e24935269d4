#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/base/progress.h"

namespace quantscope {

struct Network;

// Protobuf stops at 2 GiB, so a larger model keeps its tensors in a data file beside it.
inline constexpr int64_t kSingleFileLimit = 2'000'000'000;

// The bytes that writeNetwork() writes, without reading a tensor. Exact for a single file; with a data
// file, its name (which each large tensor repeats) is taken to be "model.onnx.data".
int64_t writtenSize(const Network& network, int64_t singleFileLimit = kSingleFileLimit);

// Streams the network to `path`, one tensor in memory at a time, and returns the files written, the
// model first. The same network gives the same bytes. After a failure or a stop, an earlier export at
// `path` is whole, its data file included, and nothing new is left. No file of `spare` is touched.
std::vector<std::filesystem::path> writeNetwork(const Network& network, const std::filesystem::path& path,
                                                const Progress& progress,
                                                const std::vector<std::filesystem::path>& spare = {},
                                                int64_t singleFileLimit = kSingleFileLimit);

}  // namespace quantscope

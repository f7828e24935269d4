#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/base/progress.h"
#include "core/base/staging.h"

namespace quantscope {

struct Network;

// Protobuf stops at 2 GiB, so a larger model keeps its tensors in a data file beside it.
inline constexpr int64_t kSingleFileLimit = 2'000'000'000;

// The bytes that a StagedModel has, without reading a tensor. Exact for a single file; with a data
// file, its name (which each large tensor repeats) is taken to be "model.onnx.data".
int64_t writtenSize(const Network& network, int64_t singleFileLimit = kSingleFileLimit);

// How a data file's name goes on from its model's. transformers.js fetches only NAME.onnx_data,
// NAME.onnx_data_1 and so on, each into one buffer, so those keep to the limit of a single file.
enum class DataFileName { Dotted, Underscored };

std::filesystem::path underscoredDataFile(const std::filesystem::path& model, size_t number);

// A network streamed to files beside its destination, one tensor in memory at a time. The same network gives
// the same bytes. Until commit(), nothing else changes; and that replaces no file but the destination.
class StagedModel {
 public:
  StagedModel(const Network& network, const std::filesystem::path& destination, const Progress& progress,
              int64_t singleFileLimit = kSingleFileLimit, DataFileName dataFileName = DataFileName::Dotted);

  const std::filesystem::path& path() const { return staging_.path(); }
  const std::vector<std::filesystem::path>& dataFiles() const { return dataFiles_; }
  std::vector<std::filesystem::path> commit() { return staging_.commit(dataFiles_); }  // the model first

 private:
  Staging staging_;
  std::vector<std::filesystem::path> dataFiles_;
};

}  // namespace quantscope

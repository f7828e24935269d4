#pragma once

#include <optional>

#include "core/data/readers.h"

// A folder that `quantscope record` has filled. Each model has a subfolder, with an .npz file for each call
// and a recorded.json that says which model it was. python/quantscope/recorder.py writes them.
namespace quantscope {

struct RecordedModel {
  std::filesystem::path folder;
  std::filesystem::path model;  // empty if the program loaded it from memory
  std::string digest;
  std::vector<std::string> inputs;
  std::vector<std::filesystem::path> feeds;  // in the order of the calls
};

// Those of the folder's subfolders, or the one that it is itself. These throw InputError.
std::vector<RecordedModel> recordedModels(const std::filesystem::path& folder, const Progress& progress = {});

struct RecordedFeeds {
  std::vector<std::filesystem::path> files;
  std::vector<std::string> notes;
};

// The feeds of the model with this content, or else with this path, or else with these inputs. None if the
// folder is no recording.
std::optional<RecordedFeeds> findRecordedFeeds(const std::filesystem::path& folder,
                                               const ReadRequest& request);

}  // namespace quantscope

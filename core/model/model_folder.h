#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace quantscope {

// A folder as an exporter or a model hub leaves it.
struct ModelFolder {
  std::filesystem::path root;
  std::vector<std::filesystem::path> models;  // relative to the root; encoders come first
  std::vector<std::string> notes;             // what was left out
};

// The models at the top and in onnx/, or failing those the models of each subfolder, but not the quantized
// and optimized variants that a hub keeps beside them. Throws InputError if there is none.
ModelFolder listModelFolder(const std::filesystem::path& root);

// The file of this name beside the model, or else above its onnx/ folder; empty if there is none. A link to
// the model is not followed, since a hub's cache keeps the names only where the links are.
std::filesystem::path companionFile(const std::filesystem::path& model, std::string_view name);

}  // namespace quantscope

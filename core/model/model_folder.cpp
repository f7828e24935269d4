#include "core/model/model_folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/base/text.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

// Without hidden entries, in the order of their names.
std::vector<fs::path> entriesOf(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (!entry->path().filename().string().starts_with('.')) entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

void addModelsIn(const fs::path& folder, std::vector<fs::path>& models) {
  std::ranges::copy_if(entriesOf(folder), std::back_inserter(models), [](const fs::path& entry) {
    std::error_code ignored;
    return lowercase(entry.extension().string()) == ".onnx" && !fs::is_directory(entry, ignored);
  });
}

// The endings that optimum, sentence-transformers and transformers.js give to what they derive from a model.
bool isVariantOf(const fs::path& file, const fs::path& original) {
  static constexpr std::array kEndings{"fp16",  "bf16", "int8*", "uint8*",     "qint8*",     "quint8*",
                                       "int4*", "q1*",  "q2*",   "q3*",        "q4*",        "q5*",
                                       "q6*",   "q8*",  "bnb4",  "quantized*", "optimized*", "o?"};
  const std::string stem = lowercase(file.stem().string());
  const std::string start = lowercase(original.stem().string());
  if (file.parent_path() != original.parent_path() || stem.size() <= start.size() || !stem.starts_with(start))
    return false;
  return std::string_view("_.-").find(stem[start.size()]) != std::string_view::npos &&
         std::ranges::any_of(kEndings, [&](const char* ending) {
           return matchesGlob(ending, stem.substr(start.size() + 1));
         });
}

}  // namespace

ModelFolder listModelFolder(const fs::path& root) {
  std::vector<fs::path> found;
  addModelsIn(root, found);
  addModelsIn(root / "onnx", found);
  if (found.empty()) {
    for (const fs::path& inner : entriesOf(root)) addModelsIn(inner, found);
  }
  if (found.empty()) {
    throw InputError(
        fmt::format("The folder {} holds no .onnx file. Export the model first, as with `optimum-cli export "
                    "onnx --model NAME FOLDER`.",
                    root.string()));
  }
  ModelFolder folder{root};
  std::vector<std::string> variants;
  for (const fs::path& file : found) {
    if (std::ranges::any_of(found, [&](const fs::path& other) { return isVariantOf(file, other); })) {
      variants.push_back(file.filename().string());
    } else {
      folder.models.push_back(file.lexically_relative(root));
    }
  }
  std::ranges::stable_partition(
      folder.models, [](const fs::path& model) { return matchesGlob("*encoder*", model.string()); });
  if (!variants.empty())
    folder.notes.push_back(fmt::format("Variants of the models were left out: {}.", listed(variants)));
  return folder;
}

fs::path companionFile(const fs::path& model, std::string_view name) {
  if (model.empty()) return {};
  const fs::path folder = fs::absolute(model).lexically_normal().parent_path();
  std::error_code ignored;
  if (fs::is_regular_file(folder / name, ignored)) return folder / name;
  const fs::path above = folder.parent_path() / name;
  return folder.filename() == "onnx" && fs::is_regular_file(above, ignored) ? above : fs::path();
}

}  // namespace quantscope

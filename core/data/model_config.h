#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "core/base/json.h"

namespace quantscope {

// Throws InputError that names the file.
JsonValue readJsonFile(const std::filesystem::path& path);

// A JSON file beside the model, such as "config.json"; null if there is none. Throws likewise.
JsonValue readCompanion(const std::filesystem::path& model, std::string_view name);

// For showing answers: config.json's names of classes, and the tokenizer's of tokens. Empty where the files
// beside the model have none.
using NumberNames = std::map<int64_t, std::string>;
NumberNames readClassNames(const std::filesystem::path& model);
NumberNames readTokenNames(const std::filesystem::path& model);

// The names that config.json gives to a model's classes. The file is read when a name is first asked for.
class ClassNames {
 public:
  explicit ClassNames(std::filesystem::path model = {}) : model_(std::move(model)) {}

  // In any letter case, with _ or - for a space, and by the first of "tench, Tinca tinca" too.
  std::optional<int64_t> find(std::string_view name) const;
  int64_t count() const { return table().count; }

 private:
  struct Table {
    std::map<std::string, int64_t> numbers;
    int64_t count = 0;
  };
  const Table& table() const;

  std::filesystem::path model_;
  mutable std::optional<Table> table_;
};

}  // namespace quantscope

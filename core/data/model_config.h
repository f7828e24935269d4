#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "core/base/json.h"
#include "core/model/model.h"

namespace quantscope {

// Throws InputError that names the file.
JsonValue readJsonFile(const std::filesystem::path& path);

// A JSON file beside the model, such as "config.json"; null if there is none. Throws likewise.
JsonValue readCompanion(const std::filesystem::path& model, std::string_view name);

// The names of classes in Ultralytics' metadata or in config.json, and the tokenizer's of tokens. Empty where
// there are none.
using NumberNames = std::map<int64_t, std::string>;
NumberNames readClassNames(const Model& model);
NumberNames readTokenNames(const std::filesystem::path& model);

// The names of a model's classes. They are read when a name is first asked for.
class ClassNames {
 public:
  ClassNames(const std::filesystem::path& model, const std::map<std::string, std::string>& metadata)
      : model_{.path = model, .metadata = metadata} {}
  explicit ClassNames(const Model& model) : ClassNames(model.path, model.metadata) {}

  // In any letter case, with _ or - for a space, and by the first of "tench, Tinca tinca" too.
  std::optional<int64_t> find(std::string_view name) const;
  int64_t count() const { return table().count; }

 private:
  struct Table {
    std::map<std::string, int64_t> numbers;
    int64_t count = 0;
  };
  const Table& table() const;

  Model model_;
  mutable std::optional<Table> table_;
};

}  // namespace quantscope

#include "core/data/model_config.h"

#include "core/base/parse.h"
#include "core/data/source.h"
#include "core/model/model_folder.h"

namespace quantscope {

JsonValue readJsonFile(const std::filesystem::path& path) {
  return reading("settings", path, [&] {
    const ByteSource bytes = fileBytes(path);
    checkSampleFits(16 * static_cast<double>(bytes.size));
    return parseEditedJson(bytes.text(0, bytes.size));
  });
}

JsonValue readCompanion(const std::filesystem::path& model, std::string_view name) {
  const std::filesystem::path path = companionFile(model, name);
  return path.empty() ? JsonValue() : readJsonFile(path);
}

std::optional<int64_t> ClassNames::find(std::string_view name) const {
  const auto found = numbers().find(lowercase(name));
  return found == numbers().end() ? std::nullopt : std::optional(found->second);
}

const std::map<std::string, int64_t>& ClassNames::numbers() const {
  if (numbers_) return *numbers_;
  const JsonValue config = readCompanion(model_, "config.json");
  numbers_.emplace();
  for (const JsonValue& entry : config["id2label"].children) {
    if (const auto number = parseNumber<uint32_t>(entry.key))
      numbers_->emplace(lowercase(trimmed(entry.text)), *number);
  }
  return *numbers_;
}

}  // namespace quantscope

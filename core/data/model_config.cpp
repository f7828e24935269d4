#include "core/data/model_config.h"

#include <QString>
#include <algorithm>

#include "core/base/parse.h"
#include "core/data/data_set.h"
#include "core/data/source.h"
#include "core/model/model_folder.h"

namespace quantscope {

namespace {

// In small letters of any script, and with a plain space for each kind of space, _ or -.
std::string withSpaces(std::string_view name) {
  const QString plain = QString::fromStdString(std::string(name)).normalized(QString::NormalizationForm_KC);
  return plain.toCaseFolded().replace('_', ' ').replace('-', ' ').simplified().toStdString();
}

}  // namespace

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

NumberNames readClassNames(const Model& model) {
  if (const auto own = model.metadata.find("names"); own != model.metadata.end())
    return reading("names of the classes", model.path, [&] { return parseClassNames(own->second); });
  NumberNames names;
  const JsonValue config = readCompanion(model.path, "config.json");
  for (const JsonValue& entry : config["id2label"].children) {
    if (const auto number = parseNumber<uint32_t>(entry.key)) names.emplace(*number, entry.text);
  }
  return names;
}

NumberNames readTokenNames(const std::filesystem::path& model) {
  const JsonValue tokenizer = readCompanion(model, "tokenizer.json");
  const JsonValue plain = tokenizer ? JsonValue() : readCompanion(model, "vocab.json");
  NumberNames names;
  // An object of numbers by token, or a list of pairs of a token and its score.
  for (const JsonValue& entry : (tokenizer ? tokenizer["model"]["vocab"] : plain).children) {
    names.emplace(entry.integer().value_or(std::ssize(names)),
                  entry.children.empty() ? entry.key : entry.children.front().text);
  }
  for (const JsonValue& added : tokenizer["added_tokens"].children)
    names[added["id"].integer().value_or(-1)] = added["content"].text;
  return names;
}

std::optional<int64_t> ClassNames::find(std::string_view name) const {
  const std::map<std::string, int64_t>& numbers = table().numbers;
  auto found = numbers.find(lowercase(name));
  if (found == numbers.end() && !numbers.empty()) found = numbers.find(withSpaces(name));
  return found == numbers.end() ? std::nullopt : std::optional(found->second);
}

const ClassNames::Table& ClassNames::table() const {
  if (table_) return *table_;
  const NumberNames names = readClassNames(model_);
  Table& table = table_.emplace(Table{.count = std::ssize(names)});
  // The exact spellings come first, so that they win.
  for (const auto& [number, name] : names) table.numbers.emplace(lowercase(trimmed(name)), number);
  for (const auto& [number, name] : names) {
    const std::string spaced = withSpaces(name);
    table.numbers.emplace(spaced, number);
    table.numbers.emplace(spaced.substr(0, spaced.find(',')), number);
  }
  return table;
}

}  // namespace quantscope

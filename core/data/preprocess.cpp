#include "core/data/preprocess.h"

#include "core/base/cache.h"
#include "core/base/parse.h"
#include "core/base/python.h"
#include "core/base/temporary_folder.h"
#include "core/data/model_config.h"
#include "core/data/npy.h"
#include "core/data/source.h"
#include "core/model/model_folder.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr size_t kResultsKept = 8;

Preprocessed runPreprocessing(const Preprocessing& job, const Progress& progress) {
  const TemporaryFolder scratch;
  const fs::path folder = scratch.path();
  const JsonValue index =
      askPython("quantscope.preprocess", job.request(folder), folder, job.stage, progress);
  Preprocessed result{fileBytes(folder / "arrays.bin")};
  for (const JsonValue& sample : index["samples"].children) {
    auto& offsets = result.samples.emplace_back();
    for (const JsonValue& array : sample.children) offsets[array.key] = array.integer().value_or(0);
  }
  for (const JsonValue& token : index["tokens"].children)
    result.tokens[parseNumber<int64_t>(token.key).value_or(0)] = token.text;
  for (const JsonValue& note : index["notes"].children) result.notes.push_back(note.text);
  result.summary = index["summary"].text;
  return result;
}

}  // namespace

std::optional<Array> Preprocessed::array(size_t sample, const std::string& name) const {
  const auto found = samples.at(sample).find(name);
  return found == samples[sample].end() ? std::nullopt : std::optional(openNpy(arrays.from(found->second)));
}

std::shared_ptr<const Preprocessed> preprocess(const Preprocessing& job, const Progress& progress) {
  static Cache<Preprocessed> cache(Priority::High, kResultsKept);
  constexpr int64_t kEntryBytes = 256;
  return cache.get(
      fingerprint(job.key, job.stage, pythonInterpreter().native()),
      [&] { return runPreprocessing(job, progress); },
      [](const Preprocessed& result) {
        return kEntryBytes * std::ssize(result.samples) + kEntryBytes * std::ssize(result.tokens);
      });
}

std::string ProcessorSettings::requestMembers() const {
  return fmt::format(R"("folder": {}, "file": {}, "key": {})",
                     asJson(fs::absolute(file).parent_path().string()), asJson(file.filename().string()),
                     asJson(key));
}

ProcessorSettings processorSettings(const fs::path& model, std::string_view keys) {
  if (const fs::path whole = companionFile(model, "processor_config.json"); !whole.empty()) {
    const JsonValue parts = readJsonFile(whole);
    for (const std::string_view key : split(keys, " ")) {
      if (parts[key].kind == JsonValue::Kind::Object) return {whole, std::string(key), parts[key]};
    }
  }
  const fs::path own = companionFile(model, "preprocessor_config.json");
  return {own, "", own.empty() ? JsonValue() : readJsonFile(own)};
}

std::string asJson(std::string_view text) {
  if (auto json = jsonString(text)) return *json;
  throw InputError(fmt::format("\"{}\" is not UTF-8. Rename it.", printable(text)));
}

}  // namespace quantscope

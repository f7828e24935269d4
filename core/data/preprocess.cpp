#include "core/data/preprocess.h"

#include <QDir>
#include <QTemporaryDir>

#include "core/base/atomic_file.h"
#include "core/base/cache.h"
#include "core/base/parse.h"
#include "core/base/python.h"
#include "core/data/model_config.h"
#include "core/data/npy.h"
#include "core/data/source.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr size_t kResultsKept = 8;

Preprocessed readResult(const fs::path& folder) {
  const JsonValue index = readJsonFile(folder / "index.json");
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

Preprocessed run(const Preprocessing& job, const Progress& progress) {
  const QTemporaryDir scratch(QDir::tempPath() + "/quantscope-XXXXXX");
  if (!scratch.isValid()) {
    throw Error(fmt::format("No folder can be made in {}: {}. Set TMPDIR to another.",
                            QDir::tempPath().toStdString(), scratch.errorString().toStdString()));
  }
  const fs::path folder = QFile::encodeName(scratch.path()).toStdString();
  writeFileAtomically(folder / "request.json", job.request(folder));
  runPython("quantscope.preprocess", folder, job.stage, progress);
  if (fs::exists(folder / "index.json")) return readResult(folder);
  throw InputError(
      fmt::format("{} gave no answer. Choose a Python 3 interpreter.", pythonInterpreter().string()));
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
      fingerprint(job.key, job.stage, pythonInterpreter().native()), [&] { return run(job, progress); },
      [](const Preprocessed& result) {
        return kEntryBytes * std::ssize(result.samples) + kEntryBytes * std::ssize(result.tokens);
      });
}

std::string asJson(std::string_view text) {
  if (auto json = jsonString(text)) return *json;
  throw InputError(fmt::format("\"{}\" is not UTF-8. Rename it.", printable(text)));
}

}  // namespace quantscope

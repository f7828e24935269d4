#include "core/data/companions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/base/parse.h"
#include "core/base/text.h"
#include "core/data/input_roles.h"
#include "core/data/listing.h"
#include "core/data/model_config.h"
#include "core/data/table.h"
#include "core/data/text_table.h"
#include "core/plan/folder_plan.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

// The names that transformers, sentence-transformers, diffusers, onnxruntime-genai, sherpa-onnx, PaddleOCR,
// FunASR, Piper, Ultralytics and Triton use.
constexpr std::string_view kWholeNames =
    "*token*.model *piece*.model *bpe*.model *unigram*.model *vocab*.model sp*.model *.spm *.tiktoken "
    "*.codes *.jinja *.names *.mvn *.fst model_index.json modules.json metadata.y*ml ppocr*.txt";
constexpr std::string_view kTextExtensions = ".json .yaml .yml .toml .ini .cfg .pbtxt .txt .csv .tsv";
constexpr std::string_view kSettingsWords =
    "config configuration settings params hparams hyperparams inference infer deploy processor "
    "preprocessor preprocess normalizer template";
constexpr std::string_view kSymbolWords =
    "tokenizer vocab vocabulary tokens merges lexicon dict dictionary charset chars characters alphabet "
    "phonemes phones symbols units words synset speakers id2label label2id";
constexpr std::string_view kClassWords = "label labels labelmap class classes tags categories";
constexpr std::string_view kPrivateWords =
    "train val validation test eval calib calibration sample samples plan result results output outputs "
    "predictions log secret secrets credentials api auth access";

bool hasWord(const fs::path& file, std::string_view words) {
  const std::string stem = file.stem().string();
  return std::ranges::any_of(split(stem, "_-. "),
                             [&](std::string_view word) { return isNamed(word, words); });
}

// LICENSE-MIT is one, and license-plates.txt is none.
bool isLicenceOrReadme(const fs::path& file) {
  const std::string stem = file.stem().string();
  const std::string first(split(stem, "_-.").front());
  return isNamed(first, "license licence notice copying readme") &&
         (first == stem || std::ranges::none_of(first, [](char c) { return c >= 'a'; })) &&
         (!file.has_extension() || isNamed(file.extension().string(), ".md .txt .rst"));
}

JsonValue jsonOrNothing(const fs::path& file) {
  try {
    return readJsonFile(file);
  } catch (const InputError&) {
    return {};
  }
}

bool isPlan(const fs::path& file) {
  try {
    loadFolderPlan(file);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

// The names of the classes go by the same file names as the samples' labels. Those are numbers, repeat, name
// the samples' files, or are records.
bool namesClasses(const fs::path& file) {
  try {
    std::vector<std::string> rows;
    if (isNamed(file.extension().string(), ".json")) {
      const JsonValue table = readJsonFile(file);
      for (const JsonValue& entry : table.children) {
        if (!entry.children.empty()) return false;
        rows.push_back(entry.key + " " + entry.text);
      }
    } else {
      const std::string text = readText(file);
      for (const std::string_view line : split(text, "\n")) {
        if (!trimmed(line).empty()) rows.emplace_back(line);
      }
    }
    // Either end of a row may be the sample's id, and the other its label.
    std::set<std::string_view> firsts;
    std::set<std::string_view> lasts;
    for (const std::string& row : rows) {
      std::vector<std::string_view> words = split(row, " \t\r,;\"");
      if (std::ranges::any_of(words, [](std::string_view word) { return isSampleFile(word); })) return false;
      std::erase_if(words,
                    [](std::string_view word) { return word.empty() || NumberReader::isNumber(word); });
      if (words.empty()) continue;
      firsts.insert(words.front());
      lasts.insert(words.back());
    }
    constexpr double kLeastDistinct = 0.7;  // of ImageNet's names, over 0.8 differ at each end
    const size_t names = std::min(firsts.size(), lasts.size());
    return names > 1 && static_cast<double>(names) > kLeastDistinct * static_cast<double>(rows.size());
  } catch (const InputError&) {
    return false;
  }
}

class Finder {
 public:
  Finder(const ModelFolder& source, const DataSettings& data) : source_(source), data_(data) {
    const JsonValue modules = jsonOrNothing(source.root / "modules.json");
    for (const JsonValue& module : modules.children) folders_.insert(module["path"].text);
    const JsonValue pipeline = jsonOrNothing(source.root / "model_index.json");
    for (const JsonValue& part : pipeline.children) folders_.insert(part.key);
    enter({});
  }

  Companions found;

 private:
  bool isData(const fs::path& path) const {
    std::error_code missing;
    return fs::equivalent(path, data_.samples, missing) || fs::equivalent(path, data_.evaluation, missing) ||
           fs::equivalent(path, data_.labels, missing);
  }

  // As in model.onnx.json, or model.yaml.
  bool isNamedAfterModel(const fs::path& name) const {
    const fs::path bare = fs::path(name).replace_extension();
    return !isNamed(name.extension().string(), ".txt .csv .tsv") &&
           std::ranges::any_of(source_.models, [&](fs::path model) {
             return bare == model || bare == model.replace_extension();
           });
  }

  bool isCompanion(const fs::path& name) const {
    const fs::path file = source_.root / name;
    std::error_code broken;
    if (!fs::is_regular_file(file, broken) || isData(file)) return false;
    const auto isItsName = [own = lowercase(name.filename().string())](std::string_view glob) {
      return matchesGlob(glob, own);
    };
    if (isLicenceOrReadme(name) || std::ranges::any_of(split(kWholeNames, " "), isItsName)) return true;
    // A list of symbols, or else a service's credentials.
    if (isItsName("tokens.json")) return jsonOrNothing(file).kind == JsonValue::Kind::List;
    if (!isNamed(name.extension().string(), kTextExtensions)) return false;
    if (isNamedAfterModel(name)) return !isPlan(file);
    if (hasWord(name, kPrivateWords)) return false;
    if (hasWord(name, kSymbolWords)) return true;

    if (hasWord(name, kSettingsWords) && !isNamed(name.extension().string(), ".csv .tsv"))
      return !isPlan(file);
    return hasWord(name, kClassWords) && namesClasses(file);
  }

  void enter(const fs::path& folder) {
    const FolderEntries entries = entriesOf(source_.root / folder);
    for (const fs::path& file : entries.files) {
      const fs::path name = folder / file.filename();
      const auto isOfIt = [&](const fs::path& model) {
        return name == model || matchesGlob(model.string() + "?data*", name.string());
      };
      const bool isModel = std::ranges::any_of(source_.models, isOfIt);
      (isModel ? found.models : isCompanion(name) ? found.copied : found.leftOut).push_back(name);
    }
    for (const fs::path& inner : entries.folders) {
      const fs::path name = folder / inner.filename();
      // A link is followed only to a model: it may lead anywhere.
      const bool holdsModel = std::ranges::count(source_.models, name, &fs::path::parent_path) > 0;
      if (holdsModel || (folders_.contains(name) && !fs::is_symlink(inner) && !isData(inner))) {
        enter(name);
      } else {
        found.leftOut.push_back(name / "");
      }
    }
  }

  const ModelFolder& source_;
  const DataSettings& data_;
  std::set<fs::path> folders_{"additional_chat_templates"};  // that the configuration names
};

}  // namespace

Companions findCompanions(const ModelFolder& source, const DataSettings& data) {
  return Finder(source, data).found;
}

std::string describe(const Companions& companions) {
  const auto sentence = [](std::string_view verb, const std::vector<fs::path>& paths) {
    constexpr size_t kMostShown = 20;
    const std::vector<std::string> names(paths.begin(), paths.end());
    return names.empty() ? "" : fmt::format("{} {}. ", verb, listed(names, kMostShown));
  };
  return std::string(
      trimmed(sentence("Copied", companions.copied) + sentence("Left out", companions.leftOut)));
}

}  // namespace quantscope

#include "core/data/tokens.h"

#include <fmt/ranges.h>

#include <array>

#include "core/base/descriptor.h"
#include "core/base/text.h"
#include "core/data/input_roles.h"
#include "core/data/model_config.h"
#include "core/data/source.h"
#include "core/model/model_folder.h"

namespace quantscope {
namespace {

constexpr std::array kVocabularies{"tokenizer.json",         "vocab.txt",       "vocab.json",
                                   "spiece.model",           "tokenizer.model", "source.spm",
                                   "sentencepiece.bpe.model"};
constexpr std::array kSettings{"tokenizer_config.json",
                               "special_tokens_map.json",
                               "added_tokens.json",
                               "target.spm",
                               "merges.txt",
                               "config.json",
                               "sentence_bert_config.json",
                               "config_sentence_transformers.json"};

Port idsInput(const std::vector<Port>& inputs) {
  const std::vector<Port> data = dataInputs(inputs);
  if (data.size() == 1 && !isFloat(data.front().type)) return data.front();
  throw InputError(fmt::format(
      "Text feeds one input of token ids, and the model wants {}. Save an .npz file, or keep the feeds "
      "of your own program with `quantscope record`.",
      describeInputs(data)));
}

bool predictsNextToken(const ReadRequest& request) {
  // sentence-transformers also makes encoders of language models.
  if (!companionFile(request.model, "modules.json").empty()) return false;
  if (findRole(request.inputs, Role::Cache)) return true;
  const JsonValue config = readCompanion(request.model, "config.json");
  return std::ranges::any_of(config["architectures"].children, [](const JsonValue& name) {
    return mentions(name.text, "forcausallm lmheadmodel");
  });
}

std::string jsonList(const std::vector<std::string>& texts) {
  std::vector<std::string> items;
  std::ranges::transform(texts, std::back_inserter(items), asJson);
  return fmt::format("[{}]", fmt::join(items, ","));
}

}  // namespace

Tokenizer::Tokenizer(const ReadRequest& request)
    : inputs_(request.inputs),
      ids_(idsInput(inputs_)),
      length_(request.settings.sequenceLength),
      isForLanguageModel_(predictsNextToken(request)) {
  const auto add = [&](const char* name) {
    if (auto file = companionFile(request.model, name); !file.empty()) files_.push_back(std::move(file));
  };
  std::ranges::for_each(kVocabularies, add);
  if (files_.empty()) {
    throw InputError(
        "It holds text, and no tokenizer.json lies beside the model. Copy the model's tokenizer there, or "
        "give token ids.");
  }
  std::ranges::for_each(kSettings, add);

  const Shape shape = ids_.shape.value_or(Shape{-1, -1});
  const int64_t fixed = shape.empty() ? 1 : shape.back();
  if (fixed > 0 && length_ > 0 && length_ != fixed)
    throw InputError(
        fmt::format("The model takes {} tokens, and the sequence length is set to {}.", fixed, length_));
  if (fixed > 0) length_ = fixed;
  pads_ = fixed > 0 || (shape.size() > 1 && shape.front() > 1);
}

std::shared_ptr<const Preprocessed> Tokenizer::encode(const Sentences& sentences,
                                                      const Progress& progress) const {
  std::vector<std::string> rows;
  std::ranges::transform(sentences, std::back_inserter(rows), jsonList);
  return run("sentences", fmt::format("[{}]", fmt::join(rows, ",")), progress);
}

std::shared_ptr<const Preprocessed> Tokenizer::cutIntoPassages(const std::vector<std::string>& texts,
                                                               const Progress& progress) const {
  return run("passages", jsonList(texts), progress);
}

std::shared_ptr<const Preprocessed> Tokenizer::run(std::string_view task, const std::string& texts,
                                                   const Progress& progress) const {
  const std::string request =
      fmt::format(R"({{"task": "{}", "folder": {}, "length": {}, "pad": {}, "texts": {}}})", task,
                  asJson(files_.front().parent_path().string()), length_, pads_, texts);
  Fingerprint key = fingerprint(request);
  for (const std::filesystem::path& file : files_) key = mix(key, versionOf(file));
  return preprocess({"Tokenizing", key, [&](const std::filesystem::path&) { return std::string(request); }},
                    progress);
}

SampleFile Tokenizer::sampleOf(const std::shared_ptr<const Preprocessed>& encoded, size_t index) const {
  const Array ids = encoded->array(index, "ids").value();
  SampleFile file{.arrays = {sampleFor(ids_, ids)}, .preprocessing = encoded->summary};
  for (const auto& [role, name] : {std::pair(Role::Mask, "mask"), std::pair(Role::TypeIds, "type_ids")}) {
    const Port* input = findRole(inputs_, role);
    if (const auto array = encoded->array(index, name); input && array)
      file.arrays.push_back(sampleFor(*input, *array));
  }
  file.thumbnail = [encoded, ids] {
    Tensor values(ids.type, ids.shape);
    ids.values.read(0, values.fill<char>());
    Thumbnail thumbnail;
    for (const int64_t id : values.values<int64_t>()) thumbnail.tokens.push_back(encoded->tokens.at(id));
    return thumbnail;
  };
  return file;
}

}  // namespace quantscope

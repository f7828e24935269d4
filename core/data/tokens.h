#pragma once

#include "core/data/preprocess.h"

namespace quantscope {

// A model's own tokenizer, set to what its inputs take. Throws InputError.
class Tokenizer {
 public:
  using Sentences = std::vector<std::vector<std::string>>;  // each one text, or a pair

  explicit Tokenizer(const ReadRequest& request);

  // Whether the model predicts the next token, and so wants running text.
  bool isForLanguageModel() const { return isForLanguageModel_; }
  const std::vector<std::filesystem::path>& files() const { return files_; }

  std::shared_ptr<const Preprocessed> encode(const Sentences& sentences, const Progress& progress) const;
  // Each text is cut into passages of one length. Preprocessed::samples name their text under "text".
  std::shared_ptr<const Preprocessed> cutIntoPassages(const std::vector<std::string>& texts,
                                                      const Progress& progress) const;

  SampleFile sampleOf(const std::shared_ptr<const Preprocessed>& encoded, size_t index) const;

 private:
  std::shared_ptr<const Preprocessed> run(std::string_view task, const std::string& texts,
                                          const Progress& progress) const;

  std::vector<Port> inputs_;
  Port ids_;
  std::vector<std::filesystem::path> files_;  // the main one first
  int64_t length_ = 0;                        // 0: the tokenizer's or the model's own
  bool pads_ = false;
  bool isForLanguageModel_ = false;
};

}  // namespace quantscope

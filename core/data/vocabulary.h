#pragma once

#include <span>

#include "core/data/model_config.h"

namespace quantscope {

// Turns tokens back into text, by the tokenizer's files beside a model.
class Vocabulary {
 public:
  explicit Vocabulary(const std::filesystem::path& model);  // throws InputError
  explicit Vocabulary(NumberNames tokens);

  bool empty() const { return tokens_.empty(); }
  Fingerprint identity() const;
  std::string textOf(std::span<const int64_t> tokens) const;  // without the special ones, such as <s>

 private:
  enum class Spelling {
    Characters,  // with | or ▁ for a space
    Bytes,       // as in GPT-2
    WordPieces,  // with ## before those that go on
  };

  std::string spell(const std::string& token) const;

  NumberNames tokens_;
  Spelling spelling_ = Spelling::Characters;
};

}  // namespace quantscope

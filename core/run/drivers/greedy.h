#pragma once

#include <optional>

#include "core/run/drivers/decoding.h"
#include "core/run/drivers/forward.h"

namespace quantscope {

// Takes the likeliest token at each step, within the rules of the model's generation_config.json.
class GreedySearch {
 public:
  // `stepper` goes on from the cache of a decoder that cannot read one, and may be null. `mostTokens` may be
  // 0 for as many as the model has positions. Throws InputError if no file says which token starts a
  // sequence.
  GreedySearch(const Model& decoder, const Model* stepper, int64_t mostTokens);

  // The prompt and what follows it, without the token that ends it. At least two tokens.
  std::vector<int64_t> generate(const Forward& start, const Forward& step, const Feed& context,
                                const Progress& progress) const;
  std::span<const int64_t> afterPrompt(std::span<const int64_t> tokens) const {
    return tokens.subspan(std::min(prompt_.size(), tokens.size()));
  }

 private:
  int64_t choose(std::vector<float> scores, size_t position) const;

  const Model& decoder_;
  const Model* stepper_;                        // null where every step reads the whole sequence again
  std::vector<std::optional<int64_t>> prompt_;  // none: the model chooses among `languages_`, or freely
  std::vector<int64_t> languages_;
  std::vector<int64_t> suppressed_;
  std::vector<int64_t> suppressedAtFirst_;
  std::vector<int64_t> ends_;
  int64_t mostTokens_;
};

}  // namespace quantscope

#pragma once

#include <optional>

#include "core/run/drivers/decoding.h"
#include "core/run/drivers/forward.h"

namespace quantscope {

// Takes the likeliest token at each step, within the rules of the model's generation_config.json.
class GreedySearch {
 public:
  // `mostTokens` may be 0 for the default. Throws InputError if no file says which token starts a sequence.
  GreedySearch(const Model& decoder, int64_t mostTokens);

  // The prompt and what follows it, without the token that ends it. At least two tokens.
  std::vector<int64_t> generate(const Forward& forward, const Feed& context, const Progress& progress) const;

 private:
  int64_t choose(std::vector<float> scores, size_t position) const;

  const Model& decoder_;
  std::vector<std::optional<int64_t>> prompt_;  // none: the model chooses among `languages_`, or freely
  std::vector<int64_t> languages_;
  std::vector<int64_t> suppressed_;
  std::vector<int64_t> suppressedAtFirst_;
  std::vector<int64_t> ends_;
  int64_t mostTokens_;
};

}  // namespace quantscope

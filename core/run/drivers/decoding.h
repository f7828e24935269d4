#pragma once

#include "core/data/samples.h"
#include "core/run/drivers/forward.h"

namespace quantscope {

inline constexpr std::string_view kEncoderStates = "encoder_hidden_states";

bool readsEncoder(const Model& model);
// Whether it is the half of an exported pair that cannot start without a cache.
bool needsCache(const Model& model);
bool hasBothBranches(const Model& model);

// The input that takes the tokens. Throws InputError if the model wants more than a decoder does.
Port tokenInputOf(const Model& decoder);

// Among its outputs. Throws InputError if it gave none.
std::vector<float> nextScoresIn(const Tensors& outputs, const Model& decoder);

// As a language model generates: it reads the first `prompt` tokens of a passage at once, and then each
// further one behind its own cache. The outputs are joined into those of one pass over the passage.
Forward throughCache(const Model& model, Forward forward, int64_t prompt);

// One sequence on its way through decoders.
class Decoding {
 public:
  // `context` is what the encoder gave, under the names of the decoder's inputs; it may be empty.
  explicit Decoding(Feed context) : context_(std::move(context)) {}

  // What the decoder gets for the tokens that follow those in the cache.
  Feed feedFor(const Model& decoder, std::span<const int64_t> tokens) const;
  // Runs it on them and keeps the cache that it makes.
  Tensors advance(const Model& decoder, const Forward& forward, std::span<const int64_t> tokens,
                  const Progress& progress = {});

 private:
  Feed context_;
  Feed cache_;  // by the part of the name that input and output share
};

}  // namespace quantscope

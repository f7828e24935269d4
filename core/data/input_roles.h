#pragma once

#include <string_view>

#include "core/data/samples.h"

// Many inputs follow from the others, and exporters name them alike.
namespace quantscope {

enum class Role {
  Data,  // only the user has it
  Mask,
  Positions,
  TypeIds,
  Cache,       // of keys and values
  State,       // of a convolution or a recurrence, which starts at zero
  BranchFlag,  // whether a merged decoder reads its cache
  KeptLogits,  // how many of the last positions get logits; 0 means all
};

Role roleOf(const Port& input);
const Port* findRole(const std::vector<Port>& inputs, Role role);  // the first; may be null

// Those that cannot be filled in. Never empty, unless `inputs` is.
std::vector<Port> dataInputs(const std::vector<Port>& inputs);

// For a message: "x" as float32 1×3, and so on.
std::string describeInputs(const std::vector<Port>& inputs);

// Adds what the feed lacks beside its data: masks of ones, positions that go on from the cache, type ids of
// 0, empty caches, states of zeros, the flag that says whether there is a cache, and logits for all
// positions.
void fillInputs(Feed& feed, const std::vector<Port>& inputs);

// Whether a decoder's cache holds what it made of the encoder's output, and so does not grow.
bool isOfEncoder(const Port& input);

bool isSampleRate(const Port& input);

// Whether the name holds, or is, any of these words, which spaces separate. Letter case does not count.
bool mentions(std::string_view name, std::string_view words);
bool isNamed(std::string_view name, std::string_view words);

}  // namespace quantscope

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/model/model.h"
#include "core/tensor/tensor.h"

namespace quantscope {

// What the graph says of how one output is to be compared.
struct OutputRole {
  bool isState = false;      // a cache or recurrent state, which only goes back into the model
  bool isChoice = false;     // class numbers, names or flags, which have agreement and no SQNR of their own
  bool isSelection = false;  // rows that a sort or a filter chose
  bool isJoined = false;     // parts that were computed apart
  bool isSigmoid = false;    // the values, or the scores behind the choices
  bool isLogSoftmax = false;
  bool isNormalized = false;     // straight from a normalization layer
  std::optional<size_t> scores;  // behind the choices: its place among the outputs of withScoresExposed()
  int64_t classAxis = -1;        // of those scores
};

// One for each of Model::outputs. `outputs` are the float model's for one sample; only their shapes tell a
// selection from what a router steers.
std::vector<OutputRole> findOutputRoles(const Model& model, std::span<const Tensor> outputs = {});

// With the scores behind its choices as further outputs. Null if it has none, and so needs no change.
std::shared_ptr<const Network> withScoresExposed(const Network& network);

}  // namespace quantscope

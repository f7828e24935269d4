#pragma once

#include <optional>

#include "core/gradient/graph_builder.h"

namespace quantscope {

// The main graph with its fused operators written in those that have gradient rules; none if it has no such
// operator. One in a form that is not covered stays as it is.
std::optional<Network> spellOutFusedOperators(const Network& network);

// One node that is being replaced.
struct Spelling {
  bool has(int input) const { return hasInput(node, input); }
  Term x(int input) const { return graph[node.input(input)]; }
  Term plus(const Term& term, int input) const { return has(input) ? term + x(input) : term; }
  int64_t count(std::string_view attribute, int64_t fallback = 0) const {
    return intAttribute(node, attribute, fallback);
  }

  void yield(int output, const Term& term) {
    if (output < node.output_size() && !node.output(output).empty())
      results.emplace(node.output(output), term);
  }

  GraphBuilder& graph;
  const onnx::NodeProto& node;
  std::map<std::string, Term> results;
};

// These throw Error for a form that they do not cover.
void spellRotaryEmbedding(Spelling& s);
void spellStandardRotaryEmbedding(Spelling& s);
void spellGroupQueryAttention(Spelling& s);
void spellMultiHeadAttention(Spelling& s);
void spellProjectingAttention(Spelling& s);

}  // namespace quantscope

#pragma once

#include "core/score/task/observation.h"

namespace quantscope {

// What both models chose in one sample, for each item, token, pixel or class that is decided on. An answer's
// span is one decision. −1 is no choice, or no label.
struct Decisions {
  std::vector<int64_t> expected;
  std::vector<int64_t> actual;
  std::vector<int64_t> truth;  // empty unless there are labels that fit
};

Decisions decisionsOf(const Observation& seen);  // which must have scores

// An answer among so many tokens, and its number as a decision.
struct TokenSpan {
  int64_t first;
  int64_t last;

  static TokenSpan of(int64_t decision, int64_t length) { return {decision / length, decision % length}; }
  int64_t decision(int64_t length) const { return first * length + last; }
  int64_t size() const { return last - first + 1; }
};

}  // namespace quantscope

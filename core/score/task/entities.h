#pragma once

#include <span>
#include <vector>

#include "core/data/model_config.h"

namespace quantscope {

// A run of tokens that are tagged as one thing.
struct Entity {
  int64_t first;
  int64_t last;
  int64_t type;

  auto operator<=>(const Entity&) const = default;
};

// What a token classifier's classes mean.
class TagScheme {
 public:
  // Names such as B-PER, I-PER and O mark runs, in any of the IOB, IOBES and BILOU schemes. Other classes tag
  // single tokens. `usual` is the class of most tokens, which stands for nothing where the names do not tell.
  TagScheme(const NumberNames& names, std::optional<int64_t> usual);

  bool marksRuns() const { return marksRuns_; }
  Fingerprint identity() const;
  // In order, and as seqeval reads them by default: an I- after another type starts an entity too.
  std::vector<Entity> entitiesIn(std::span<const int64_t> classes) const;

 private:
  struct Tag {
    int64_t type;  // −1 for none
    bool begins = true;
    bool ends = true;
  };

  std::map<int64_t, Tag> tags_;  // a class without an entry is a type of its own
  bool marksRuns_ = false;
};

}  // namespace quantscope

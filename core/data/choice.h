#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace quantscope {

// Which of a set's pieces a limit leaves, in rising order and from the first. A limit of 0 leaves all.
class Choice {
 public:
  Choice() = default;

  static Choice even(int64_t total, int64_t limit);
  // Unbroken runs from the starts of evenly spread files, as a model with a state needs them. `firstPieces`
  // has each file's first piece, and then the number of all.
  static Choice ofRuns(std::span<const int64_t> firstPieces, int64_t limit);

  int64_t count() const { return count_; }
  bool isEven() const { return picks_.empty(); }
  int64_t operator[](int64_t chosen) const { return isEven() ? chosen * total_ / count_ : picks_[chosen]; }
  std::optional<int64_t> find(int64_t piece) const;  // its place among the chosen

 private:
  int64_t total_ = 0;
  int64_t count_ = 0;
  std::vector<int64_t> picks_;
};

}  // namespace quantscope

#include "core/data/choice.h"

#include <algorithm>
#include <array>

namespace quantscope {

Choice Choice::even(int64_t total, int64_t limit) {
  Choice choice;
  choice.total_ = total;
  choice.count_ = limit > 0 ? std::min(total, limit) : total;
  return choice;
}

Choice Choice::ofRuns(std::span<const int64_t> firstPieces, int64_t limit) {
  const int64_t total = firstPieces.back();
  Choice choice = even(total, limit);
  if (choice.count_ == total) return choice;
  // Files of one step each are one run together.
  const std::array<int64_t, 2> asOne{0, total};
  if (std::ssize(firstPieces) - 1 == total) firstPieces = asOne;
  const int64_t files = std::ssize(firstPieces) - 1;
  const int64_t runs = (limit * files + total - 1) / total;
  for (int64_t run = 0; run < runs; ++run) {
    const int64_t file = run * files / runs;
    const int64_t share = (limit - std::ssize(choice.picks_)) / (runs - run);
    for (int64_t piece = firstPieces[file];
         piece < std::min(firstPieces[file + 1], firstPieces[file] + share); ++piece)
      choice.picks_.push_back(piece);
  }
  choice.count_ = std::ssize(choice.picks_);
  return choice;
}

std::optional<int64_t> Choice::find(int64_t piece) const {
  const int64_t place = isEven() ? (piece * count_ + total_ - 1) / total_
                                 : std::ranges::lower_bound(picks_, piece) - picks_.begin();
  return place < count_ && (*this)[place] == piece ? std::optional(place) : std::nullopt;
}

}  // namespace quantscope

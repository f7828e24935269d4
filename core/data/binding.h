#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/data/cut.h"
#include "core/data/readers.h"
#include "core/data/samples.h"

namespace quantscope {

// A file's arrays matched to the model's inputs by name, type and shape, and cut into pieces. A piece is a
// feed, or one row of it where the model fixes a batch. It may lack inputs that can be filled in. Throws
// InputError, without the file's name.
class Binding {
 public:
  Binding(const SampleFile& file, const std::vector<Port>& inputs, Holds holds);

  int64_t pieceCount() const { return pieceCount_; }
  int64_t piecesPerFeed() const { return piecesPerFeed_; }
  const std::vector<std::string>& notes() const { return notes_; }
  bool gives(const std::string& input) const;

  Feed read(int64_t piece) const;
  std::string placeOf(int64_t piece) const;  // "line 7" or "index 5"; empty if it is the whole file

 private:
  struct Input {
    Port port;
    Array array;
    Cut cut;
    int64_t cutsPerPiece = 1;

    int64_t pieceCount() const { return cut.count / cutsPerPiece; }
    int64_t fixedBatch() const;  // 0 unless the cuts are rows of a batch whose size the model fixes
    Tensor read(int64_t piece) const;
  };

  void addInput(const Port& port, Array array, const SampleFile& file, Holds holds);
  bool countRowsOfOneBatch();
  void countWholeFeeds();

  std::vector<Input> inputs_;
  int64_t pieceCount_ = 0;
  int64_t piecesPerFeed_ = 1;
  std::vector<int64_t> lines_;
  std::vector<std::string> notes_;
};

// Pieces joined along their batch axis.
Feed joinPieces(std::span<const Feed> pieces);

}  // namespace quantscope

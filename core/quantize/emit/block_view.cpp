#include "core/quantize/emit/block_view.h"

namespace quantscope {

// Whole blocks get an axis of their own, over which their numbers broadcast.
BlockView::BlockView(const Tiling& tiling)
    : down_(tiling.tileRows > 1),
      length_(down_ ? tiling.rows : tiling.columns),
      size_(down_ ? tiling.tileRows : tiling.tileColumns),
      codes_{tiling.rows, tiling.columns},
      grid_{tiling.tilesDown(), tiling.tilesAcross()} {
  if (length_ % size_ != 0) return;
  codes_ = grid_;
  codes_.insert(codes_.begin() + (down_ ? 1 : 2), size_);
  grid_.insert(grid_.begin() + (down_ ? 1 : 2), 1);
}

std::string BlockView::spread(GraphWriter& writer, const std::string& perBlock) const {
  if (length_ % size_ == 0) return perBlock;
  const auto number = [&](int64_t value) { return writer.integers(ElementType::Int64, {}, {value}); };
  const std::string places = writer.add("Range", {number(0), number(length_), number(1)});
  std::string perWeight = writer.add("Gather", {perBlock, writer.add("Div", {places, number(size_)})});
  setIntAttribute(writer.last(), "axis",
                  down_ ? -2 : -1);  // from the end, since gathered rows come in any shape
  return perWeight;
}

}  // namespace quantscope

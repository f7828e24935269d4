#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "core/tensor/layout.h"
#include "core/tensor/range_method.h"

// Walks over the tiles of a Tiling.
namespace quantscope {

// The same tiles under the same numbers, as the functions below expect them: no tile is larger
// than the matrix, and one that is contiguous in memory lies within a row.
Tiling simplified(const Tiling& tiling);

// Whether neighbouring values belong to neighbouring tiles.
inline bool hasColumnTiles(const Tiling& tiling) {
  return tiling.tileColumns == 1 && tiling.columns > 1;
}

// Cuts values first..first+count into runs, and calls visit(index, length, tile) for each. A run lies
// within one tile; but with column tiles it lies within a row, and `tile` is that of its first value.
template <class Visit>
void forEachRun(const Tiling& tiling, int64_t first, int64_t count, const Visit& visit) {
  const int64_t across = tiling.tilesAcross();
  const int64_t longest = hasColumnTiles(tiling) ? tiling.columns : tiling.tileColumns;
  int64_t column = first % tiling.columns;
  int64_t rowInTile = first / tiling.columns % tiling.tileRows;
  int64_t tile = tiling.tileAt(first);
  int64_t leftmostTile = tile - column / tiling.tileColumns;
  int64_t rest = longest - column % longest;
  for (int64_t at = first; at < first + count; rest = longest) {
    const int64_t length = std::min({rest, tiling.columns - column, first + count - at});
    visit(at, length, tile++);
    at += length;
    column += length;
    if (column < tiling.columns) continue;
    if (++rowInTile == tiling.tileRows) {
      rowInTile = 0;
      leftmostTile += across;
    }
    column = 0;
    tile = leftmostTile;
  }
}

// Where one tile lies.
struct TilePlace {
  int64_t first;  // index of its first value
  int64_t rows;
  int64_t columns;
};
TilePlace placeOf(const Tiling& tiling, int64_t tile);

// A tile's values, which are copied to `buffer` unless they are contiguous. None if `values` is empty.
std::span<const float> valuesOfTile(std::span<const float> values, const Tiling& tiling, int64_t tile,
                                    std::vector<float>& buffer);

// The least and greatest value of each tile. Takes any tiling of at least one value, all finite.
std::vector<Interval> tileRanges(std::span<const float> values, const Tiling& tiling);

inline Interval hull(Interval a, Interval b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

// The greatest distance from zero.
inline float reachOf(Interval interval) {
  return std::max(-interval.low, interval.high);
}

}  // namespace quantscope

#include "core/formats/tiles.h"

#include <limits>
#include <mutex>
#include <utility>

#include "core/base/chunks.h"
#include "core/formats/kernels.h"

namespace quantscope {
namespace {

constexpr Interval kNothing{std::numeric_limits<float>::infinity(), -std::numeric_limits<float>::infinity()};

// `ranges` has the tiles from that of `first`, which starts a row.
void widenColumnTiles(std::span<const float> values, const Tiling& tiling, int64_t first, int64_t count,
                      std::span<Interval> ranges) {
  const int64_t band = tiling.tileRows * tiling.columns;
  std::vector<float> low;
  std::vector<float> high;
  for (auto range = ranges.begin(); count > 0;) {
    const int64_t length = std::min(count, band - first % band);
    low.assign(tiling.columns, kNothing.low);
    high.assign(tiling.columns, kNothing.high);
    kernels().widenColumns(values.subspan(first, length), tiling.columns, low.data(), high.data());
    for (int64_t column = 0; column < tiling.columns; ++column) *range++ = {low[column], high[column]};
    first += length;
    count -= length;
  }
}

std::vector<Interval> rangesOfRows(std::span<const float> values, int64_t columns) {
  std::vector<Interval> ranges(values.size() / columns);
  forEachChunk(std::ssize(ranges), kChunkSize / columns, [&](int64_t first, int64_t count) {
    kernels().rowRanges(values.subspan(first * columns, count * columns), columns, &ranges[first]);
  });
  return ranges;
}

}  // namespace

Tiling simplified(const Tiling& tiling) {
  auto [rows, columns, tileRows, tileColumns] = tiling;
  tileRows = std::min(tileRows, rows);
  tileColumns = std::min(tileColumns, columns);
  if (tileColumns == columns && tileRows > 1) {
    tileColumns *= std::exchange(tileRows, 1);
    columns *= std::exchange(rows, 1);
  }
  if (tileRows == 1 && tileColumns > 1 && columns % tileColumns == 0) {
    rows *= std::exchange(columns, tileColumns) / tileColumns;
  }
  return {rows, columns, tileRows, tileColumns};
}

TilePlace placeOf(const Tiling& tiling, int64_t tile) {
  const int64_t across = tiling.tilesAcross();
  const int64_t top = tile / across * tiling.tileRows;
  const int64_t left = tile % across * tiling.tileColumns;
  return {top * tiling.columns + left, std::min(tiling.tileRows, tiling.rows - top),
          std::min(tiling.tileColumns, tiling.columns - left)};
}

std::span<const float> valuesOfTile(std::span<const float> values, const Tiling& tiling, int64_t tile,
                                    std::vector<float>& buffer) {
  if (values.empty()) return {};
  const auto [first, rows, columns] = placeOf(tiling, tile);
  if (rows == 1) return values.subspan(first, columns);
  buffer.resize(rows * columns);
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t row = 0; row < rows; ++row) {
      buffer[row * columns + column] = values[first + row * tiling.columns + column];
    }
  }
  return buffer;
}

std::vector<Interval> tileRanges(std::span<const float> values, const Tiling& anyTiling) {
  const Tiling tiling = simplified(anyTiling);
  if (tiling.tilesAcross() == 1 && tiling.columns <= kChunkSize) return rangesOfRows(values, tiling.columns);
  const int64_t across = tiling.tilesAcross();
  const int64_t band = tiling.tileRows * tiling.columns;
  // Whole rows for column tiles, and enough of them that merging costs little beside reading.
  const int64_t chunkSize = hasColumnTiles(tiling)
                                ? tiling.columns * std::max<int64_t>(256, kChunkSize / tiling.columns)
                                : std::max(kChunkSize, 64 * across);
  std::vector<Interval> ranges(tiling.tileCount(), kNothing);
  std::mutex merging;
  forEachChunk(std::ssize(values), chunkSize, [&](int64_t first, int64_t count) {
    const int64_t firstTile = first / band * across;
    std::vector<Interval> found(divideUp(first + count, band) * across - firstTile, kNothing);
    if (hasColumnTiles(tiling)) {
      widenColumnTiles(values, tiling, first, count, found);
    } else {
      forEachRun(tiling, first, count,
                 [&, range = kernels().rowRanges](int64_t at, int64_t length, int64_t tile) {
                   Interval run;
                   range(values.subspan(at, length), length, &run);
                   found[tile - firstTile] = hull(found[tile - firstTile], run);
                 });
    }
    const std::scoped_lock lock(merging);
    std::ranges::transform(found, std::span(ranges).subspan(firstTile), &ranges[firstTile], hull);
  });
  return ranges;
}

}  // namespace quantscope

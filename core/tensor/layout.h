#pragma once

#include <cstdint>

namespace quantscope {

// A tensor's memory seen as [outer, channels, inner].
struct ChannelLayout {
  int64_t outer = 1;
  int64_t channels = 1;
  int64_t inner = 1;

  int64_t size() const { return outer * channels * inner; }
  bool operator==(const ChannelLayout&) const = default;
};

struct Granularity {
  enum class Kind { Channel, Tensor, Block };

  Kind kind = Kind::Channel;
  int64_t blockSize = 0;  // Block only

  bool operator==(const Granularity&) const = default;
};

// A tensor's memory seen as a row-major matrix, cut into tiles that each have one scale.
// Tiles are numbered row-major; those on the last row or column may be smaller.
struct Tiling {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t tileRows = 1;
  int64_t tileColumns = 1;

  int64_t tilesDown() const { return (rows + tileRows - 1) / tileRows; }
  int64_t tilesAcross() const { return (columns + tileColumns - 1) / tileColumns; }
  int64_t tileCount() const { return tilesDown() * tilesAcross(); }
  int64_t tileAt(int64_t index) const {
    return index / columns / tileRows * tilesAcross() + index % columns / tileColumns;
  }
  bool operator==(const Tiling&) const = default;
};

// A block lies within one channel, along the longer of `outer` and `inner`.
constexpr Tiling tile(const ChannelLayout& layout, const Granularity& granularity) {
  const auto [outer, channels, inner] = layout;
  if (granularity.kind == Granularity::Kind::Tensor) return {1, layout.size(), 1, layout.size()};
  if (granularity.kind == Granularity::Kind::Channel) return {outer, channels * inner, outer, inner};
  if (inner >= outer) return {outer * channels, inner, 1, granularity.blockSize};
  return {outer, channels * inner, granularity.blockSize, 1};
}

}  // namespace quantscope

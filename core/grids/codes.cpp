#include "core/grids/codes.h"

#include <array>
#include <cstring>

#include "core/base/chunks.h"
#include "core/formats/convert.h"
#include "core/formats/tiles.h"
#include "core/stats/lane_sums.h"

namespace quantscope {
namespace {

// Spells out a grid's scales and zero points for each value of a block, so that one kernel
// serves every tiling.
class BlockScaling {
 public:
  explicit BlockScaling(const Grid& grid) : grid_(grid), tiling_(simplified(grid.tiling)) {}

  Scaling at(int64_t first, int64_t count) {
    // The block before filled the buffers with what this one needs, if both lie in one long tile.
    const bool sameTile = first == end_ && tiling_.tileRows == 1 && tiling_.tileColumns > kBlockSize &&
                          tiling_.tileAt(first - kBlockSize) == tiling_.tileAt(first + count - 1);
    end_ = first + kBlockSize;
    if (!sameTile)
      latest_ = {spread(grid_.scales, first, count, scales_),
                 spread(grid_.zeroPoints, first, count, zeroPoints_)};
    return latest_;
  }

 private:
  template <class T>
  using Buffer = std::array<T, kBlockSize + kLanes>;

  template <class T>
  const T* spread(const std::vector<T>& perTile, int64_t first, int64_t count, Buffer<T>& buffer) const {
    if (perTile.empty()) return nullptr;
    const T* result = buffer.data();
    if (hasColumnTiles(tiling_)) {
      forEachRun(tiling_, first, count, [&](int64_t at, int64_t length, int64_t tile) {
        if (length == count) {
          result = &perTile[tile];
        } else {
          std::memcpy(&buffer[at - first], &perTile[tile], length * sizeof(T));
        }
      });
    } else {
      forEachRun(tiling_, first, count, [&](int64_t at, int64_t length, int64_t tile) {
        // Whole vectors are quickest. The next run overwrites the excess.
        const T value = perTile[tile];
        for (int64_t i = 0; i < length; i += kLanes) std::fill_n(&buffer[at - first + i], kLanes, value);
      });
    }
    return result;
  }

  const Grid& grid_;
  Tiling tiling_;
  Scaling latest_;
  int64_t end_ = -1;  // of the latest block
  alignas(64) Buffer<float> scales_;
  alignas(64) Buffer<int32_t> zeroPoints_;
};

ErrorMetrics encodeBlock(const Coder& coder, std::span<const float> block, Scaling scaling,
                         std::byte* codes) {
  if (const auto sums =
          trustedSums(kernels().encodeAndCompare(coder, block, scaling, codes), std::ssize(block)))
    return *sums;
  std::array<float, kBlockSize> restored;
  kernels().encode(coder, block, scaling, codes, restored.data());
  return measureError(block, std::span(restored).first(block.size()));
}

}  // namespace

Quantized quantize(std::span<const float> values, const Grid& grid) {
  Quantized result{Tensor(infoOf(grid.format).codeType, {std::ssize(values)})};
  if (values.empty()) return result;
  if (infoOf(grid.format).coding == Coding::Kept) {
    std::ranges::copy(values, result.codes.fill<float>().begin());
    result.error = measureError(values, values);
    return result;
  }
  const Coder coder(grid.format, grid.lowestCode, grid.highestCode);
  std::byte* const codes = result.codes.fill<std::byte>().data();
  result.error = sumOverChunks(std::ssize(values), kChunkSize, [&](int64_t first, int64_t count) {
    BlockScaling scaling(grid);
    ErrorMetrics error;
    for (int64_t at = first; at < first + count; at += kBlockSize) {
      const auto block = values.subspan(at, std::min(kBlockSize, first + count - at));
      error += encodeBlock(coder, block, scaling.at(at, std::ssize(block)), codes + at * coder.codeBytes);
    }
    return error;
  });
  return result;
}

Tensor dequantize(const Tensor& codes, const Grid& grid) {
  if (infoOf(grid.format).coding == Coding::Kept) return toFloat32(codes).reshaped({codes.size()});
  const Coder coder(grid.format, grid.lowestCode, grid.highestCode);
  Tensor result(ElementType::Float32, {codes.size()});
  const std::byte* const from = codes.values<std::byte>().data();
  const std::span<float> to = result.fill<float>();
  forEachChunk(codes.size(), kChunkSize, [&](int64_t first, int64_t count) {
    BlockScaling scaling(grid);
    for (int64_t at = first; at < first + count; at += kBlockSize) {
      const int64_t length = std::min(kBlockSize, first + count - at);
      kernels().decode(coder, from + at * coder.codeBytes, scaling.at(at, length), to.subspan(at, length));
    }
  });
  return result;
}

}  // namespace quantscope

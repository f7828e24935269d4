#include "core/grids/multipliers.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "core/formats/tiles.h"
#include "core/grids/codes.h"
#include "core/grids/scale_rule.h"

namespace quantscope {
namespace {

std::vector<int64_t> channelsOfTiles(const Grid& grid) {
  const Tiling tiling = simplified(grid.tiling);
  std::vector<int64_t> channels(tiling.tileCount());
  for (int64_t tile = 0; tile < std::ssize(channels); ++tile)
    channels[tile] = placeOf(tiling, tile).first / grid.layout.inner % grid.layout.channels;
  return channels;
}

float largestMultiplier(const Grid& grid, size_t tile) {
  const int zero = grid.zeroPoints.empty() ? 0 : grid.zeroPoints[tile];
  const int largest = kLargestWidenedCode / std::max(zero - grid.lowestCode, grid.highestCode - zero);
  return static_cast<float>(largest);
}

// The significant bits of a float16 leave room for those of any widened code.
float shortened(float scale) {
  const uint32_t dropped = (1U << kFloat16.droppedBits()) - 1;
  const auto bits = std::bit_cast<uint32_t>(std::max(scale, ScaleRule::kSmallestScale));
  return std::bit_cast<float>((bits + (scale < ScaleRule::kRiskyScale ? dropped : 0)) & ~dropped);
}

std::vector<double> errorsOfTiles(const Grid& grid, std::span<const float> values,
                                  std::span<const float> importance) {
  Tensor rounded = dequantize(quantize(values, grid).codes, grid);
  const std::span<float> squares = rounded.fill<float>();
  for (size_t i = 0; i < squares.size(); ++i)
    squares[i] =
        (squares[i] - values[i]) * (squares[i] - values[i]) * (importance.empty() ? 1 : importance[i]);
  const Tiling tiling = simplified(grid.tiling);
  std::vector<double> errors(tiling.tileCount());
  std::vector<float> buffer;
  for (int64_t tile = 0; tile < std::ssize(errors); ++tile) {
    const std::span<const float> own = valuesOfTile(squares, tiling, tile, buffer);
    errors[tile] = std::accumulate(own.begin(), own.end(), 0.0);
  }
  return errors;
}

}  // namespace

void shareChannelScales(Grid& grid, const ChannelLayout& layout, std::span<const float> values,
                        std::span<const float> importance) {
  grid.layout = layout;
  grid.channelScales.assign(layout.channels, 0);
  const std::vector<int64_t> channels = channelsOfTiles(grid);
  for (size_t tile = 0; tile < channels.size(); ++tile) {
    float& shared = grid.channelScales[channels[tile]];
    shared = std::max(shared, shortened(grid.scales[tile] / largestMultiplier(grid, tile)));
  }

  Grid above = grid;
  for (size_t tile = 0; tile < channels.size(); ++tile) {
    const float shared = grid.channelScales[channels[tile]];
    const float ratio = std::clamp(grid.scales[tile] / shared, 1.0F, largestMultiplier(grid, tile));
    grid.scales[tile] = std::floor(ratio) * shared;
    above.scales[tile] = std::ceil(ratio) * shared;
  }
  const std::vector<double> errorsBelow = errorsOfTiles(grid, values, importance);
  const std::vector<double> errorsAbove = errorsOfTiles(above, values, importance);
  for (size_t tile = 0; tile < channels.size(); ++tile) {
    if (errorsAbove[tile] <= errorsBelow[tile]) grid.scales[tile] = above.scales[tile];
  }
}

std::vector<int8_t> multipliersOf(const Grid& grid) {
  const std::vector<int64_t> channels = channelsOfTiles(grid);
  std::vector<int8_t> multipliers(channels.size());
  for (size_t tile = 0; tile < channels.size(); ++tile)
    multipliers[tile] = static_cast<int8_t>(grid.scales[tile] / grid.channelScales[channels[tile]]);
  return multipliers;
}

void setKernelScales(Grid& grid, std::vector<float> scales) {
  if (grid.channelScales.empty()) {
    grid.scales = std::move(scales);
    return;
  }
  std::ranges::transform(scales, scales.begin(), shortened);
  const std::vector<int64_t> channels = channelsOfTiles(grid);
  for (size_t tile = 0; tile < channels.size(); ++tile)
    grid.scales[tile] = grid.scales[tile] / grid.channelScales[channels[tile]] * scales[channels[tile]];
  grid.channelScales = std::move(scales);
}

}  // namespace quantscope

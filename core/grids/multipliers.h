#pragma once

#include <span>
#include <vector>

#include "core/grids/grid.h"

// An integer kernel takes one scale for each channel. Narrow codes in blocks still suit it if each block's
// scale is a whole multiple of its channel's: (code − zero point) × multiplier is then an int8.
namespace quantscope {

// No such product is larger, so no two of them can saturate a kernel; see saturation.h.
inline constexpr int kLargestWidenedCode = 64;

// Moves each block's scale to the nearest multiple above or below it, whichever rounds the values better.
// `importance` is as for chooseGrid(). Each block lies within one channel.
void shareChannelScales(Grid& grid, const ChannelLayout& layout, std::span<const float> values,
                        std::span<const float> importance);

std::vector<int8_t> multipliersOf(const Grid& grid);  // one a tile

// Replaces Grid::kernelScales(). Multipliers stay, and the scales under them are rounded up to as few bits as
// keep every product exact.
void setKernelScales(Grid& grid, std::vector<float> scales);

}  // namespace quantscope

#pragma once

#include <span>
#include <vector>

#include "core/grids/grid.h"
#include "core/tensor/layout.h"
#include "core/tensor/tensor.h"

// Without VNNI, x86 multiplies uint8 activations by int8 codes two at a time, and their sum saturates at 16
// bits. It cannot if no two such neighbours add up to more than ±128, zero points included. Keeping them so
// costs a fraction of the bit that a reduced range gives up. `taps` is as in Product.
namespace quantscope {

// For each channel, the range of the sums of such neighbours. It holds zero.
std::vector<Interval> pairSums(std::span<const float> values, const ChannelLayout& layout, int64_t taps);

// Widens an int8 grid, per channel or per tensor, until nearest rounding keeps these sums within the bound.
void widenAgainstSaturation(Grid& grid, std::span<const Interval> sums, bool symmetric);

// For codes that were not rounded to nearest: shortens each pair that exceeds the bound.
void clampPairs(std::span<int8_t> codes, const ChannelLayout& layout, int64_t taps);

}  // namespace quantscope

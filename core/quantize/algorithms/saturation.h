#pragma once

#include <span>

#include "core/grids/grid.h"

namespace quantscope {

// Without VNNI, x86 multiplies uint8 activations by int8 weights two at a time, and their sum saturates
// at 16 bits. It cannot if no two such neighbours add up to more than 128 steps, so this widens the
// scales until none do. That costs a fraction of the bit that a reduced range gives up.
// The grid is symmetric, per channel or per tensor; `taps` is as in Product.
void widenAgainstSaturation(Grid& grid, std::span<const float> values, const ChannelLayout& layout,
                            int64_t taps);

}  // namespace quantscope

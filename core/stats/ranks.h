#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace quantscope {

// The values that would stand at these ascending indices, fewer than 256 of them, if all were
// sorted. Values must be finite.
std::vector<float> valuesAtRanks(std::span<const float> values, std::span<const int64_t> ranks);

}  // namespace quantscope

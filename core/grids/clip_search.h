#pragma once

#include <span>

#include "core/grids/scale_rule.h"

namespace quantscope {

// Narrows each tile's interval to the one, among those tried, whose grid gives the least squared
// error, weighted by `importance` unless that is empty. The interval as given is among them.
// The tiling is simplified(), and the format can hold zero.
void searchClipping(std::span<const float> values, std::span<const float> importance, const Tiling& tiling,
                    const Coder& coder, const ScaleRule& rule, std::span<Interval> intervals);

}  // namespace quantscope

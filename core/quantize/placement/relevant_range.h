#pragma once

#include <limits>

#include "core/model/graph.h"
#include "core/tensor/range_method.h"

namespace quantscope {

inline constexpr float kUnbounded = std::numeric_limits<float>::infinity();

// The part of a value's range that its readers can tell apart: a hard sigmoid saturates at both ends,
// and the hard swish made from it at the low one.
Interval relevantRange(const std::string& value, const GraphIndex& index);

}  // namespace quantscope

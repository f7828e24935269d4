#pragma once

#include <array>
#include <optional>
#include <vector>

#include "core/score/alignment.h"

// An output that holds unlike quantities is judged in parts, so that the large do not hide the small.
namespace quantscope {

enum class OutputPart {
  Boxes,  // these two as a detector's layout names them
  BoxScores,
  WithinOne,  // the others by their range
  FarUnder,
  Rest,
};
inline constexpr size_t kOutputParts = 5;

// The part of each slice along one axis.
struct OutputParts {
  int64_t axis = 0;                 // from the end if negative
  std::vector<OutputPart> ofSlice;  // empty where all is one part
};

// `known` may name some slices, as a detector's layout does; those that it leaves as the rest go by range.
OutputParts partsOf(const Tensor& expected, const OutputParts& known = {});

// Flat, and empty for a part that has no values.
std::array<Aligned, kOutputParts> splitParts(const Aligned& values, const OutputParts& parts);

// The part of a value in a tensor of this shape. `parts` must come from partsOf().
size_t partAt(const OutputParts& parts, const Shape& shape, int64_t place);

}  // namespace quantscope

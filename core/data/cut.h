#pragma once

#include <optional>
#include <vector>

#include "core/tensor/tensor.h"

namespace quantscope {

// What a kind of file is known to hold.
enum class Holds { Samples, OneSample, OneFeed };

// How an array is cut into what an input takes.
struct Cut {
  int64_t count = 1;
  Shape stored;               // of one cut, as the array holds it
  std::vector<int64_t> axes;  // a permutation of `stored`, or empty
  Shape fed;
  bool isRow = false;  // `fed` starts with a batch axis of 1
};

// The plainest way to feed the array to an input of the wanted shape. Axis 0 counts samples if it can;
// axes of size 1, flattened samples and channels on the other side are put right only if nothing else fits.
// `flatRows` lets a row's length decide one open dimension.
std::optional<Cut> findCut(const Shape& array, const std::optional<Shape>& wanted, Holds holds,
                           bool flatRows);

// Whether the ranks are equal, and the sizes too wherever `wanted` is not open.
bool fitsShape(const Shape& shape, const Shape& wanted);

}  // namespace quantscope

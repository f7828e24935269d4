#pragma once

#include <optional>

#include "core/prepare/prepared_model.h"

namespace quantscope {

// An activation's channels are the axis that has `trailingAxes` after it; without that, all is one channel.
ChannelLayout layoutOf(const Shape& shape, std::optional<int> trailingAxes);

// Enough rows for a steady Hessian; convolutions over large images offer far more.
inline int64_t rowsWanted(int64_t width) {
  return std::clamp<int64_t>(64 * width, 4096, 32768);
}

// One row from each of equal strata, so that no stride can fall in step with the image.
std::vector<int64_t> pickRows(int64_t total, int64_t most, uint64_t seed);

// The vectors that a dense product's weights multiply, as [groups, rows, width]: for a convolution, its
// padded windows. Where there are more than `mostRows`, the seed picks an even spread of them.
Tensor unfold(const Tensor& input, const Product& product, const Shape& weightShape, int64_t mostRows,
              uint64_t seed);

// Of a convolution or a plain matrix product with so many output channels.
Shape resultShape(const Shape& input, const Product& product, const Shape& weightShape, int64_t channels);

// From a tensor of that shape, the rows at which unfold() takes its windows.
Tensor resultRows(const Tensor& result, const Product& product, int64_t mostRows, uint64_t seed);

// For each of a dense product's taps, the share of windows in which it lies on the input and not on padding.
std::vector<float> tapCoverage(const Shape& input, const Product& product, const Shape& weightShape);

}  // namespace quantscope

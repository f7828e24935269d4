#pragma once

#include "core/tensor/tensor.h"

namespace quantscope {

// Whether convert() takes the type: bool, integers of 8 bits or more, and those of isFloat().
bool isConvertible(ElementType type);

// Rounds to nearest and saturates integers. A tensor that has the type already is not copied.
Tensor convert(const Tensor& tensor, ElementType type);

inline Tensor toFloat32(const Tensor& tensor) {
  return convert(tensor, ElementType::Float32);
}

}  // namespace quantscope

#pragma once

#include <functional>

#include "core/base/fingerprint.h"
#include "core/tensor/tensor.h"

namespace quantscope {

// A tensor whose values are read or computed only when asked for, and not kept.
struct TensorSource {
  ElementType type = ElementType::Undefined;
  Shape shape;
  Fingerprint identity = 0;      // equal identities mean equal values
  std::function<Tensor()> read;  // safe from any thread; throws InputError if the file has changed

  static TensorSource of(const Tensor& tensor) {
    return {tensor.type(), tensor.shape(),
            fingerprint(tensor.type(), formatShape(tensor.shape()), tensor.bytes()),
            [tensor] { return tensor; }};
  }

  int64_t size() const { return elementCount(shape); }
  int64_t byteSize() const { return byteCount(type, shape); }
};

}  // namespace quantscope

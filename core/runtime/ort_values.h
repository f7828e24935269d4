#pragma once

#include "core/data/samples.h"
#include "core/runtime/ort_library.h"

// Tensors as ONNX Runtime's values, and back. Numbers are not copied either way.
namespace quantscope {

// The value borrows the tensor's memory.
Owned<OrtValue> borrow(const OrtLibrary& library, const Tensor& tensor);

// The tensor takes over the value, which keeps its allocator alive; an input that was passed through is
// taken from `feed`. A sequence or a map gives its numbers, and a value without any an empty Tensor.
Tensor adopt(const OrtLibrary& library, Owned<OrtValue> value, const Feed& feed);

}  // namespace quantscope

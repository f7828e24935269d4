#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor/layout.h"

namespace quantscope {

// Numbered as in ONNX's TensorProto.DataType.
enum class ElementType : int32_t {
  Undefined = 0,
  Float32,
  UInt8,
  Int8,
  UInt16,
  Int16,
  Int32,
  Int64,
  String,
  Bool,
  Float16,
  Float64,
  UInt32,
  UInt64,
  Complex64,
  Complex128,
  BFloat16,
  Float8E4M3,
  Float8E4M3Fnuz,
  Float8E5M2,
  Float8E5M2Fnuz,
  UInt4,
  Int4,
  Float4,
  Float8E8M0,
  UInt2,
  Int2,
};

std::string_view nameOf(ElementType type);  // NumPy's where it has one: "float32"
int bitsOf(ElementType type);               // 0 for strings and for types we do not know
bool isFloat(ElementType type);             // float16, bfloat16, float32 and float64

using Shape = std::vector<int64_t>;

int64_t elementCount(const Shape& shape);
int64_t byteCount(ElementType type, const Shape& shape);  // types under 8 bits are packed
std::string formatShape(const Shape& shape);              // "16×3×3×3", "scalar"; a negative size is "?"

// Row-major little-endian values. Copies share them, so fill a tensor before handing it on.
class Tensor {
 public:
  Tensor() = default;
  Tensor(ElementType type, Shape shape);  // values not initialized
  Tensor(ElementType type, Shape shape, std::shared_ptr<std::byte[]> data);

  template <class T>
  static Tensor of(ElementType type, Shape shape, const std::vector<T>& values) {
    Tensor tensor(type, std::move(shape));
    std::ranges::copy(values, tensor.fill<T>().begin());
    return tensor;
  }

  ElementType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return type_ == ElementType::Undefined ? 0 : elementCount(shape_); }
  int64_t byteSize() const { return byteCount(type_, shape_); }

  template <class T>
  std::span<const T> values() const {
    return {reinterpret_cast<const T*>(data_.get()), byteSize() / sizeof(T)};
  }
  template <class T>
  std::span<T> fill() {
    return {reinterpret_cast<T*>(data_.get()), byteSize() / sizeof(T)};
  }
  std::span<const float> floats() const { return values<float>(); }
  std::string_view bytes() const { return {values<char>().data(), values<char>().size()}; }

  Tensor reshaped(Shape shape) const { return {type_, std::move(shape), data_}; }

 private:
  ElementType type_ = ElementType::Undefined;
  Shape shape_;
  std::shared_ptr<std::byte[]> data_;
};

// Axis i of the result is axis permutation[i] of the tensor. For types of 8 bits or more.
Tensor transpose(const Tensor& tensor, const std::vector<int64_t>& permutation);

// These channels of float32 values, in a layout with the same `outer` and `inner`.
Tensor takeChannels(const Tensor& values, const ChannelLayout& layout, std::span<const int64_t> channels);

// A tensor for each of a graph's inputs, in the type and shape that it takes.
using Feed = std::map<std::string, Tensor>;

}  // namespace quantscope

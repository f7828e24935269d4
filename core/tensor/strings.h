#pragma once

#include "core/tensor/tensor.h"

// Tensors of UTF-8 strings. They have a shape and no bytes().
namespace quantscope {

inline Tensor stringTensor(Shape shape, std::vector<std::string> strings) {
  const auto owner = std::make_shared<std::vector<std::string>>(std::move(strings));
  owner->resize(elementCount(shape));
  return {ElementType::String, std::move(shape), {owner, reinterpret_cast<std::byte*>(owner->data())}};
}

// Of a tensor that stringTensor() made.
inline std::span<const std::string> stringsOf(const Tensor& tensor) {
  return {tensor.values<std::string>().data(), static_cast<size_t>(tensor.size())};
}

}  // namespace quantscope

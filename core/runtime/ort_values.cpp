#include "core/runtime/ort_values.h"

#include "core/formats/convert.h"
#include "core/tensor/strings.h"

namespace quantscope {
namespace {

Owned<OrtValue> copyStrings(const OrtLibrary& library, const Tensor& tensor) {
  auto value = library.make<OrtValue>(&OrtApi::ReleaseValue, &OrtApi::CreateTensorAsOrtValue,
                                      library.get<OrtAllocator*>(&OrtApi::GetAllocatorWithDefaultOptions),
                                      tensor.shape().data(), tensor.shape().size(),
                                      ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  for (size_t index = 0; const std::string& text : stringsOf(tensor))
    library.call(&OrtApi::FillStringTensorElement, value.get(), text.c_str(), index++);
  return value;
}

Tensor readStrings(const OrtLibrary& library, const OrtValue* value, const Shape& shape) {
  std::vector<std::string> strings(elementCount(shape));
  for (size_t i = 0; i < strings.size(); ++i) {
    strings[i].resize(library.get<size_t>(&OrtApi::GetStringTensorElementLength, value, i));
    library.call(&OrtApi::GetStringTensorElement, value, strings[i].size(), i, strings[i].data());
  }
  return stringTensor(shape, std::move(strings));
}

// A map's values in the order of its keys, or a sequence's items: stacked if they are alike, else in a row.
Tensor numbersIn(const OrtLibrary& library, const OrtValue* value) {
  const auto part = [&](size_t index) {
    auto* const allocator = library.get<OrtAllocator*>(&OrtApi::GetAllocatorWithDefaultOptions);
    return adopt(library,
                 library.make<OrtValue>(&OrtApi::ReleaseValue, &OrtApi::GetValue, value,
                                        static_cast<int>(index), allocator),
                 {});
  };
  const auto kind = library.get<ONNXType>(&OrtApi::GetValueType, value);
  if (kind == ONNX_TYPE_MAP) return part(1);
  if (kind != ONNX_TYPE_SEQUENCE) return {};
  const auto count = library.get<size_t>(&OrtApi::GetValueCount, value);
  std::vector<float> numbers;
  Shape shape;
  bool alike = true;
  for (size_t i = 0; i < count; ++i) {
    const Tensor item = part(i);
    if (!isConvertible(item.type())) return {};
    alike = alike && (i == 0 || item.shape() == shape);
    shape = item.shape();
    const Tensor floats = toFloat32(item);
    numbers.insert(numbers.end(), floats.floats().begin(), floats.floats().end());
  }
  shape.insert(shape.begin(), static_cast<int64_t>(count));
  return Tensor::of(ElementType::Float32, alike ? shape : Shape{std::ssize(numbers)}, numbers);
}

}  // namespace

Owned<OrtValue> borrow(const OrtLibrary& library, const Tensor& tensor) {
  if (tensor.type() == ElementType::String) return copyStrings(library, tensor);
  const auto cpu = library.make<OrtMemoryInfo>(&OrtApi::ReleaseMemoryInfo, &OrtApi::CreateCpuMemoryInfo,
                                               OrtDeviceAllocator, OrtMemTypeDefault);
  return library.make<OrtValue>(&OrtApi::ReleaseValue, &OrtApi::CreateTensorWithDataAsOrtValue, cpu.get(),
                                const_cast<char*>(tensor.bytes().data()), tensor.byteSize(),
                                tensor.shape().data(), tensor.shape().size(),
                                static_cast<ONNXTensorElementDataType>(tensor.type()));
}

Tensor adopt(const OrtLibrary& library, Owned<OrtValue> value, const Feed& feed) {
  if (!value || !library.get<int>(&OrtApi::HasValue, value.get())) return {};
  if (!library.get<int>(&OrtApi::IsTensor, value.get())) return numbersIn(library, value.get());
  const auto info = library.make<OrtTensorTypeAndShapeInfo>(&OrtApi::ReleaseTensorTypeAndShapeInfo,
                                                            &OrtApi::GetTensorTypeAndShape, value.get());
  const auto type = static_cast<ElementType>(
      library.get<ONNXTensorElementDataType>(&OrtApi::GetTensorElementType, info.get()));
  Shape shape(library.get<size_t>(&OrtApi::GetDimensionsCount, info.get()));
  library.call(&OrtApi::GetDimensions, info.get(), shape.data(), shape.size());
  if (type == ElementType::String) return readStrings(library, value.get(), shape);
  if (bitsOf(type) == 0) return {};
  auto* const data = static_cast<std::byte*>(library.get<void*>(&OrtApi::GetTensorMutableData, value.get()));
  for (const auto& [name, input] : feed) {
    if (input.type() == type && input.values<std::byte>().data() == data) return input.reshaped(shape);
  }
  return {type, std::move(shape), {std::shared_ptr<OrtValue>(std::move(value)), data}};
}

}  // namespace quantscope

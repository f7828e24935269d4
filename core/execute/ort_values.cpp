#include "core/execute/ort_values.h"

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
  if (!value || !library.get<int>(&OrtApi::HasValue, value.get()) ||
      !library.get<int>(&OrtApi::IsTensor, value.get()))
    return {};
  const auto info = library.make<OrtTensorTypeAndShapeInfo>(&OrtApi::ReleaseTensorTypeAndShapeInfo,
                                                            &OrtApi::GetTensorTypeAndShape, value.get());
  const auto type = static_cast<ElementType>(
      library.get<ONNXTensorElementDataType>(&OrtApi::GetTensorElementType, info.get()));
  if (bitsOf(type) == 0) return {};
  Shape shape(library.get<size_t>(&OrtApi::GetDimensionsCount, info.get()));
  library.call(&OrtApi::GetDimensions, info.get(), shape.data(), shape.size());
  auto* const data = static_cast<std::byte*>(library.get<void*>(&OrtApi::GetTensorMutableData, value.get()));
  for (const auto& [name, input] : feed) {
    if (input.type() == type && input.values<std::byte>().data() == data) return input.reshaped(shape);
  }
  return {type, std::move(shape), {std::shared_ptr<OrtValue>(std::move(value)), data}};
}

}  // namespace quantscope

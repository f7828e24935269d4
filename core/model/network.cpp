#include "core/model/network.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/limits.h"

namespace quantscope {
namespace {

ElementType typeOf(const onnx::TensorProto& proto) {
  return static_cast<ElementType>(proto.data_type());
}

void resetTensor(onnx::TensorProto& proto, ElementType type, const Shape& shape) {
  // A new message, since clearing a field would keep its memory.
  onnx::TensorProto fresh;
  if (proto.has_name()) fresh.set_name(proto.name());
  if (proto.has_doc_string()) fresh.set_doc_string(proto.doc_string());
  *fresh.mutable_metadata_props() = proto.metadata_props();
  fresh.set_data_type(static_cast<int32_t>(type));
  fresh.mutable_dims()->Add(shape.begin(), shape.end());
  proto.Swap(&fresh);
}

// Each entry of a typed field holds one value, or one packed byte, in its low `width` bytes.
template <class Entries>
Tensor fromEntries(const onnx::TensorProto& proto, const Entries& entries, int64_t width) {
  requireByteCount(proto, width * std::ssize(entries));
  Tensor tensor(typeOf(proto), checkedShape(proto));
  char* target = tensor.fill<char>().data();
  if (width != sizeof(entries[0])) {
    for (const auto& entry : entries)
      target = std::copy_n(reinterpret_cast<const char*>(&entry), width, target);
  } else if (!entries.empty()) {
    std::memcpy(target, entries.data(), tensor.byteSize());
  }
  return tensor;
}

}  // namespace

int Network::opset() const {
  for (const auto& entry : proto.opset_import()) {
    if (entry.domain().empty()) return static_cast<int>(entry.version());
  }
  return 0;
}

TensorSource Network::sourceOf(const onnx::TensorProto& initializer) const {
  return isStub(initializer) ? sources.at(initializer.name())
                             : TensorSource::of(tensorFromProto(initializer));
}

void Network::assign(onnx::TensorProto& initializer, const std::string& name, const TensorSource& source) {
  initializer.set_name(name);
  if (source.byteSize() < kInlineBytes) {
    storeInline(initializer, source.read());
    sources.erase(initializer.name());
    return;
  }
  resetTensor(initializer, source.type, source.shape);
  initializer.set_data_location(onnx::TensorProto::EXTERNAL);
  auto& location = *initializer.add_external_data();
  location.set_key("location");
  location.set_value("#");
  sources.insert_or_assign(initializer.name(), source);
}

bool isStub(const onnx::TensorProto& tensor) {
  return tensor.data_location() == onnx::TensorProto::EXTERNAL;
}

void storeInline(onnx::TensorProto& proto, const Tensor& tensor) {
  resetTensor(proto, tensor.type(), tensor.shape());
  proto.set_raw_data(std::string(tensor.bytes()));
}

Shape checkedShape(const onnx::TensorProto& proto) {
  if (proto.dims_size() > limits::kRank) {
    throw InputError(fmt::format("The tensor \"{}\" has {} dimensions, and the limit on rank is {}.",
                                 printable(proto.name()), proto.dims_size(), limits::kRank));
  }
  int64_t count = 1;
  for (const int64_t size : proto.dims()) {
    if (size < 0 || size > limits::kElements / count) {
      throw InputError(
          fmt::format("The tensor \"{}\" has the impossible shape [{}]: {}. Export the model again.",
                      printable(proto.name()), fmt::join(proto.dims(), ", "),
                      size < 0 ? "a dimension is negative" : "its dimensions are too large"));
    }
    count *= std::max<int64_t>(size, 1);
  }
  return {proto.dims().begin(), proto.dims().end()};
}

void requireByteCount(const onnx::TensorProto& proto, int64_t bytes) {
  if (bitsOf(typeOf(proto)) == 0) {
    throw InputError(
        fmt::format("The tensor \"{}\" has element type {}, which is no numeric type that Quantscope knows.",
                    printable(proto.name()), proto.data_type()));
  }
  const Shape shape = checkedShape(proto);
  const int64_t needed = byteCount(typeOf(proto), shape);
  if (bytes == needed) return;
  throw InputError(fmt::format(
      "The tensor \"{}\" holds {} bytes, but {} values of shape {} need {}. Export the model again.",
      printable(proto.name()), bytes, nameOf(typeOf(proto)), formatShape(shape), needed));
}

Tensor tensorFromProto(const onnx::TensorProto& proto) {
  if (isStub(proto)) {
    throw InputError(
        fmt::format("The tensor \"{}\" keeps its values in another file. Save it with its values inside.",
                    printable(proto.name())));
  }
  if (!proto.raw_data().empty()) return fromEntries(proto, proto.raw_data(), 1);
  using enum ElementType;
  switch (typeOf(proto)) {
    case Float32:
    case Complex64:
      return fromEntries(proto, proto.float_data(), 4);
    case Float64:
    case Complex128:
      return fromEntries(proto, proto.double_data(), 8);
    case Int64:
      return fromEntries(proto, proto.int64_data(), 8);
    case UInt32:
    case UInt64:
      return fromEntries(proto, proto.uint64_data(), bitsOf(typeOf(proto)) / 8);
    default:
      return fromEntries(proto, proto.int32_data(), std::max(1, bitsOf(typeOf(proto)) / 8));
  }
}

}  // namespace quantscope

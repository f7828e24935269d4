#include "core/model/wire_format.h"

namespace quantscope::wire {
namespace {

using enum Message;

struct Nesting {
  Message parent;
  int field;  // its number in onnx.proto
  Message child;
};

constexpr Nesting kNestings[] = {
    {Model, 7, Graph},      {Model, 25, Function}, {Function, 7, Node},     {Function, 11, Attribute},
    {Function, 12, Value},  {Graph, 1, Node},      {Graph, 5, Tensor},      {Graph, 11, Value},
    {Graph, 12, Value},     {Graph, 13, Value},    {Graph, 15, Sparse},     {Node, 5, Attribute},
    {Attribute, 5, Tensor}, {Attribute, 6, Graph}, {Attribute, 10, Tensor}, {Attribute, 11, Graph},
    {Attribute, 14, Type},  {Attribute, 15, Type}, {Attribute, 22, Sparse}, {Attribute, 23, Sparse},
    {Sparse, 1, Tensor},    {Sparse, 2, Tensor},   {Value, 2, Type},        {Type, 1, TensorType},
    {Type, 4, Container},   {Type, 5, Container},  {Type, 8, TensorType},   {Type, 9, Container},
    {Container, 1, Type},   {Container, 2, Type},  {TensorType, 2, Shape},
};

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

std::optional<uint64_t> takeVarint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

void appendVarint(std::string& bytes, uint64_t value, int leastBytes) {
  for (; value >= 0x80 || leastBytes > 1; value >>= 7, --leastBytes) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

}  // namespace

std::optional<Message> messageIn(Message parent, int field) {
  for (const Nesting& nesting : kNestings) {
    if (nesting.parent == parent && nesting.field == field) return nesting.child;
  }
  return std::nullopt;
}

std::optional<Field> fieldAt(std::string_view bytes) {
  std::string_view rest = bytes;
  const auto tag = takeVarint(rest);
  if (!tag || *tag < 8 || *tag > UINT32_MAX) return std::nullopt;
  const uint64_t type = *tag & 7;
  Field field{.number = static_cast<int>(*tag >> 3), .isDelimited = type == kDelimited};
  if (type == kFixed32 || type == kFixed64) {
    field.headerBytes = type == kFixed32 ? 4 : 8;
  } else if (type == kVarint || type == kDelimited) {
    const auto value = takeVarint(rest);
    if (!value || (field.isDelimited && *value > INT64_MAX / 2)) return std::nullopt;
    if (field.isDelimited) field.payloadBytes = static_cast<int64_t>(*value);
  } else {
    return std::nullopt;
  }
  field.headerBytes += std::ssize(bytes) - std::ssize(rest);
  return field;
}

std::string header(int number, int64_t payloadBytes, bool padded) {
  std::string bytes;
  appendVarint(bytes, static_cast<uint64_t>(number) << 3 | kDelimited, 1);
  appendVarint(bytes, payloadBytes, padded ? 5 : 1);
  return bytes;
}

}  // namespace quantscope::wire

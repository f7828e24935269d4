#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Enough of protobuf's encoding to pass over an ONNX file without holding its tensors.
namespace quantscope::wire {

enum class Message {
  Model,
  Function,
  Graph,
  Node,
  Attribute,
  Sparse,
  Tensor,
  Value,
  Type,
  Container,
  TensorType,
  Shape
};

// The message that a field holds, where that can lead to a tensor or to a long list.
std::optional<Message> messageIn(Message parent, int field);

struct Field {
  static constexpr int64_t kLongestHeader = 20;

  int number = 0;
  bool isDelimited = false;  // a string, a message or a packed list
  int64_t headerBytes = 0;   // includes the value of a field that is not delimited
  int64_t payloadBytes = 0;

  int64_t size() const { return headerBytes + payloadBytes; }
};

// The field that starts these bytes; none if its header is cut off or is not protobuf.
std::optional<Field> fieldAt(std::string_view bytes);

// What precedes the payload of a delimited field. A padded header has the same size for every
// length below 2 GiB, so it can be written before the length is known.
std::string header(int number, int64_t payloadBytes, bool padded = false);

}  // namespace quantscope::wire

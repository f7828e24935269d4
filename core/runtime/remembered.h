#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/unordered_map.hpp>
#include <cereal/types/vector.hpp>
#include <sstream>

#include "core/base/disk_cache.h"
#include "core/runtime/runtime.h"
#include "core/tensor/tensor.h"

// What was computed by running a model, kept in the DiskCache. Other types than those below list their
// members in a `serialize` function.
namespace quantscope {

template <class Archive, class Numbers>
  requires std::is_trivially_copyable_v<Numbers> && std::is_aggregate_v<Numbers>
void serialize(Archive& archive, Numbers& numbers) {
  archive(cereal::binary_data(&numbers, sizeof(numbers)));
}

template <class Archive>
void save(Archive& archive, const Tensor& tensor) {
  archive(tensor.type(), tensor.shape(), cereal::binary_data(tensor.bytes().data(), tensor.byteSize()));
}

template <class Archive>
void load(Archive& archive, Tensor& tensor) {
  ElementType type{};
  Shape shape;
  archive(type, shape);
  tensor = Tensor(type, shape);
  archive(cereal::binary_data(tensor.fill<char>().data(), tensor.byteSize()));
}

inline Fingerprint inThisRuntime(Fingerprint key) {
  return fingerprint(key, describe(Runtime::current().info()));
}

template <class Value>
std::string serialized(const Value& value) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive archive(stream);
  archive(value);
  return std::move(stream).str();
}

template <class Value>
Value deserialized(std::string bytes) {
  std::istringstream stream(std::move(bytes));
  cereal::BinaryInputArchive archive(stream);
  Value value;
  archive(value);
  return value;
}

template <class Value>
std::optional<Value> recall(Fingerprint key) {
  std::optional<std::string> bytes;
  if (DiskCache::shared().isOn()) bytes = DiskCache::shared().read(inThisRuntime(key));
  return bytes ? std::optional(deserialized<Value>(std::move(*bytes))) : std::nullopt;
}

template <class Value>
void remember(Fingerprint key, const Value& value) {
  if (DiskCache::shared().isOn()) DiskCache::shared().write(inThisRuntime(key), serialized(value));
}

}  // namespace quantscope

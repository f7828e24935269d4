#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/tensor/tensor.h"

namespace quantscope {

// Bytes that are read as they are needed, from any thread. Throws InputError, without the file's name.
struct ByteSource {
  int64_t size = 0;
  std::function<void(int64_t offset, std::span<char> into)> read;  // the range must lie within `size`

  std::string text(int64_t offset, int64_t most) const;  // shorter at the end
  ByteSource from(int64_t offset) const;
};

// Refuses to read on once the file has been rewritten.
ByteSource fileBytes(const std::filesystem::path& path);

ByteSource tensorBytes(const Tensor& tensor);

// Appended bytes, in memory while they are few and then in a temporary file that has no name.
class Spool {
 public:
  static constexpr int64_t kMemoryBytes = int64_t{8} << 20;

  Spool();

  void append(std::string_view bytes);
  ByteSource bytes() const;  // those appended so far; not to be read during an append()

 private:
  struct Store;
  std::shared_ptr<Store> store_;
};

// Bytes that can only be made in order, such as inflated ones. `next` gives a further piece. Each is made
// once, when a read first reaches it.
ByteSource spooledBytes(int64_t size, std::function<std::string()> next);

// Throws InputError if one sample of this size could not be held in memory.
void checkSampleFits(double bytes);

}  // namespace quantscope

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "core/base/spill_store.h"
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

ByteSource bytesIn(const SpillStore& store);  // those appended so far

// Bytes that can only be made in order, such as inflated ones. `next` gives a further piece. Each is made
// once, when a read first reaches it.
ByteSource spooledBytes(int64_t size, std::function<std::string()> next);

// Throws InputError if one sample of this size could not be held in memory.
void checkSampleFits(double bytes);

}  // namespace quantscope

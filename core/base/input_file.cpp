#include "core/base/input_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>

#include "core/base/error.h"
#include "core/base/parallel.h"
#include "core/base/text.h"

namespace quantscope {
namespace {

constexpr int64_t kChunkBytes = 2 << 20;

[[noreturn]] void failToRead(const std::filesystem::path& path, const std::string& cause) {
  throw InputError(fmt::format("The file {} cannot be read: {}.", printable(path.string()), cause));
}

}  // namespace

InputFile::InputFile(std::filesystem::path path, bool holdOpen) : path_(std::move(path)) {
  try {
    held_ = std::make_shared<const Descriptor>(path_);
    const Descriptor::Status status = held_->status();
    if (status.isFolder) failToRead(path_, "it is a folder");
    if (!status.isRegular) failToRead(path_, "it is not a regular file");
    size_ = status.size;
    version_ = status.content;
    identity_ = status.version;
  } catch (const std::system_error& error) {
    failToRead(path_, error.code().message());
  }
  if (!holdOpen) held_.reset();
}

void InputFile::read(int64_t offset, std::span<char> bytes) const try {
  const auto descriptor = held_ ? held_ : std::make_shared<const Descriptor>(path_);
  const int64_t length = std::ssize(bytes);
  const auto readChunk = [&](int64_t chunk) {
    const int64_t start = chunk * kChunkBytes;
    if (!descriptor->read(offset + start, bytes.subspan(start, std::min(kChunkBytes, length - start))))
      failAsChanged();
  };
  if (length <= kChunkBytes) {
    readChunk(0);
  } else {
    parallelFor((length + kChunkBytes - 1) / kChunkBytes, readChunk);
  }
  // Checked afterwards, so that a write during the read is noticed too.
  if (descriptor->status().content != version_) failAsChanged();
} catch (const std::system_error& error) {
  failToRead(path_, error.code().message());
}

void InputFile::failAsChanged() const {
  throw InputError(
      fmt::format("The file {} has changed since it was opened: another program rewrote or truncated it. "
                  "Reload the model.",
                  printable(path_.string())));
}

}  // namespace quantscope

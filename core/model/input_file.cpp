#include "core/model/input_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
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

std::string systemError() {
  return std::generic_category().message(errno);
}

// Leaves out the change time, which also moves when the file is only renamed or unlinked.
Fingerprint versionOf(const struct stat& status) {
  return fingerprint(status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

}  // namespace

class InputFile::Descriptor {
 public:
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  explicit Descriptor(const std::filesystem::path& path)
      : path_(path), number_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (number_ < 0) failToRead(path_, systemError());
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  struct stat status() const {
    struct stat result = {};
    if (::fstat(number_, &result) != 0) failToRead(path_, systemError());
    return result;
  }

  // False if the file ends first.
  bool read(int64_t offset, std::span<char> bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = ::pread(number_, bytes.data(), bytes.size(), offset);
      if (count == 0) return false;
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) failToRead(path_, systemError());
      offset += count;
      bytes = bytes.subspan(count);
    }
    return true;
  }

 private:
  std::filesystem::path path_;
  int number_;
};

InputFile::InputFile(std::filesystem::path path, bool holdOpen)
    : path_(std::move(path)), held_(std::make_shared<Descriptor>(path_)) {
  const struct stat status = held_->status();
  if (S_ISDIR(status.st_mode)) failToRead(path_, "it is a folder");
  if (!S_ISREG(status.st_mode)) failToRead(path_, "it is not a regular file");
  size_ = status.st_size;
  version_ = versionOf(status);
  identity_ = fingerprint(version_, status.st_dev, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  if (!holdOpen) held_.reset();
}

void InputFile::read(int64_t offset, std::span<char> bytes) const {
  const auto descriptor = held_ ? held_ : std::make_shared<const Descriptor>(path_);
  const int64_t length = std::ssize(bytes);
  const auto readChunk = [&](int64_t chunk) {
    const int64_t start = chunk * kChunkBytes;
    if (!descriptor->read(offset + start, bytes.subspan(start, std::min(kChunkBytes, length - start)))) {
      failAsChanged();
    }
  };
  if (length <= kChunkBytes) {
    readChunk(0);
  } else {
    parallelFor((length + kChunkBytes - 1) / kChunkBytes, readChunk);
  }
  // Checked afterwards, so that a write during the read is noticed too.
  if (versionOf(descriptor->status()) != version_) failAsChanged();
}

void InputFile::failAsChanged() const {
  throw InputError(
      fmt::format("The file {} has changed since it was opened: another program rewrote or truncated it. "
                  "Reload the model.",
                  printable(path_.string())));
}

}  // namespace quantscope

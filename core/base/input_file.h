#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>

#include "core/base/descriptor.h"
#include "core/base/fingerprint.h"

namespace quantscope {

// A file as it was when opened, for positioned reads from any thread. It is not mapped, because a
// mapping would crash the process when another program truncates the file.
class InputFile {
 public:
  // A file that is held open can still be read after it is replaced or deleted. Throws InputError.
  explicit InputFile(std::filesystem::path path, bool holdOpen = true);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  int64_t size() const { return size_; }
  Fingerprint identity() const { return identity_; }

  // Throws InputError if the file has changed.
  void read(int64_t offset, std::span<char> bytes) const;

 private:
  [[noreturn]] void failAsChanged() const;

  std::filesystem::path path_;
  std::shared_ptr<const Descriptor> held_;
  int64_t size_ = 0;
  Fingerprint version_ = 0;
  Fingerprint identity_ = 0;
};

}  // namespace quantscope

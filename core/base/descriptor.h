#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "core/base/fingerprint.h"

namespace quantscope {

// An open file, read by position so that threads can share it. Failures throw std::system_error.
class Descriptor {
 public:
  struct Status {
    bool isFolder = false;
    bool isRegular = false;
    int64_t size = 0;
    Fingerprint content = 0;  // changes when the file is written, but not when it is renamed or unlinked
    Fingerprint version = 0;  // changes then too; a copy may keep a file's time, but nothing keeps this
  };

  explicit Descriptor(
      const std::filesystem::path& path);  // for reading; it does not wait for a pipe's writer
  Descriptor();                            // of a nameless temporary file
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  Status status() const;
  bool read(int64_t offset, std::span<char> into) const;  // false if the file ends first
  void append(std::string_view bytes) const;
  std::shared_ptr<std::byte[]> map() const;  // read-only; it outlives the descriptor

 private:
  int number_;
};

Fingerprint versionOf(const std::filesystem::path& file);  // Status::version, also of a missing file

}  // namespace quantscope

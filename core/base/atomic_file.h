#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

class QSaveFile;

namespace quantscope {

// A file that replaces `path` only on commit(); without one, nothing is left behind.
// Throws InputError if the place cannot be written to, and Error if writing fails.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  ~AtomicFile();

  void write(std::string_view bytes);
  int64_t size() const { return size_; }
  void commit();

 private:
  [[noreturn]] void fail() const;

  std::unique_ptr<QSaveFile> file_;
  int64_t size_ = 0;
};

void writeFileAtomically(const std::filesystem::path& path, std::string_view bytes);

}  // namespace quantscope

#include "core/base/descriptor.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <QDir>
#include <system_error>

namespace quantscope {
namespace {

auto checked(auto result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

int openNameless() {
  QByteArray name = QFile::encodeName(QDir::tempPath() + "/quantscope-XXXXXX");
  const int number = checked(::mkostemp(name.data(), O_CLOEXEC));
  ::unlink(name.constData());
  return number;
}

Descriptor::Status statusOf(const struct stat& status) {
  const Fingerprint content =
      fingerprint(status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  return {S_ISDIR(status.st_mode), S_ISREG(status.st_mode), status.st_size, content,
          fingerprint(content, status.st_dev, status.st_ctim.tv_sec, status.st_ctim.tv_nsec)};
}

}  // namespace

Descriptor::Descriptor(const std::filesystem::path& path)
    : number_(checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK))) {}

Descriptor::Descriptor() : number_(openNameless()) {}

Descriptor::~Descriptor() {
  ::close(number_);
}

Descriptor::Status Descriptor::status() const {
  struct stat status{};
  checked(::fstat(number_, &status));
  return statusOf(status);
}

bool Descriptor::read(int64_t offset, std::span<char> into) const {
  while (!into.empty()) {
    const ssize_t count = ::pread(number_, into.data(), into.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (checked(count) == 0) return false;
    offset += count;
    into = into.subspan(count);
  }
  return true;
}

void Descriptor::append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(number_, bytes.data(), bytes.size());
    if (count >= 0 || errno != EINTR) bytes.remove_prefix(checked(count));
  }
}

std::shared_ptr<std::byte[]> Descriptor::map() const {
  const int64_t size = status().size;
  void* const start = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, number_, 0);
  checked(start == MAP_FAILED ? -1 : 0);
  return {static_cast<std::byte*>(start), [size](std::byte* mapped) { ::munmap(mapped, size); }};
}

Fingerprint versionOf(const std::filesystem::path& file) {
  struct stat status{};
  ::stat(file.c_str(), &status);
  return statusOf(status).version;
}

}  // namespace quantscope

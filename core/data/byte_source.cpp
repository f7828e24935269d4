#include "core/data/byte_source.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <QDir>
#include <mutex>
#include <system_error>

#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/units.h"

namespace quantscope {
namespace {

std::string lastSystemError() {
  return std::generic_category().message(errno);
}

[[noreturn]] void refuseChangedFile() {
  throw InputError("The file has changed since it was opened. Open the samples again.");
}

// An open file, read by position so that threads can share it.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  struct stat status() const {
    struct stat result{};
    ::fstat(number_, &result);
    return result;
  }

  void read(int64_t offset, std::span<char> into) const {
    while (!into.empty()) {
      const ssize_t got = ::pread(number_, into.data(), into.size(), offset);
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) throw InputError(fmt::format("Reading failed: {}.", lastSystemError()));
      if (got == 0) refuseChangedFile();
      into = into.subspan(got);
      offset += got;
    }
  }

  bool write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t put = ::write(number_, bytes.data(), bytes.size());
      if (put < 0 && errno != EINTR) return false;
      bytes.remove_prefix(std::max<ssize_t>(put, 0));
    }
    return true;
  }

 private:
  int number_;
};

[[noreturn]] void failToSpool() {
  const std::string cause = lastSystemError();
  throw Error(
      fmt::format("The samples cannot be unpacked into {}: {}. Make room, or set TMPDIR to another folder.",
                  QDir::tempPath().toStdString(), cause));
}

std::unique_ptr<Descriptor> namelessFile() {
  QByteArray name = QFile::encodeName(QDir::tempPath() + "/quantscope-XXXXXX");
  const int number = ::mkostemp(name.data(), O_CLOEXEC);
  if (number < 0) failToSpool();
  ::unlink(name.constData());
  return std::make_unique<Descriptor>(number);
}

}  // namespace

std::string ByteSource::text(int64_t offset, int64_t most) const {
  std::string result(std::clamp<int64_t>(size - offset, 0, most), '\0');
  if (!result.empty()) read(offset, result);
  return result;
}

ByteSource ByteSource::from(int64_t offset) const {
  return {size - offset,
          [whole = read, offset](int64_t at, std::span<char> into) { whole(offset + at, into); }};
}

ByteSource fileBytes(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int number = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (number < 0) throw InputError(lastSystemError() + ".");
  const auto file = std::make_shared<Descriptor>(number);
  const struct stat opened = file->status();
  if (!S_ISREG(opened.st_mode)) throw InputError("It is not a regular file.");
  return {opened.st_size, [file, opened](int64_t offset, std::span<char> into) {
            file->read(offset, into);
            const struct stat now = file->status();
            if (now.st_size != opened.st_size || now.st_mtim.tv_sec != opened.st_mtim.tv_sec ||
                now.st_mtim.tv_nsec != opened.st_mtim.tv_nsec) {
              refuseChangedFile();
            }
          }};
}

ByteSource tensorBytes(const Tensor& tensor) {
  return {tensor.byteSize(), [tensor](int64_t offset, std::span<char> into) {
            tensor.bytes().copy(into.data(), into.size(), offset);
          }};
}

struct Spool::Store {
  std::unique_ptr<Descriptor> file;
  int64_t fileBytes = 0;
  std::string tail;  // what follows the file's bytes
};

Spool::Spool() : store_(std::make_shared<Store>()) {}

void Spool::append(std::string_view bytes) {
  Store& store = *store_;
  if (std::ssize(store.tail) + std::ssize(bytes) <= kMemoryBytes) {
    store.tail += bytes;
    return;
  }
  if (!store.file) store.file = namelessFile();
  if (!store.file->write(store.tail) || !store.file->write(bytes)) failToSpool();
  store.fileBytes += std::ssize(store.tail) + std::ssize(bytes);
  store.tail.clear();
}

ByteSource Spool::bytes() const {
  return {store_->fileBytes + std::ssize(store_->tail),
          [store = store_](int64_t offset, std::span<char> into) {
            const int64_t inFile = std::clamp<int64_t>(store->fileBytes - offset, 0, std::ssize(into));
            if (inFile > 0) store->file->read(offset, into.first(inFile));
            const std::span<char> rest = into.subspan(inFile);
            if (!rest.empty()) store->tail.copy(rest.data(), rest.size(), offset + inFile - store->fileBytes);
          }};
}

ByteSource spooledBytes(int64_t size, std::function<std::string()> next) {
  struct State {
    std::function<std::string()> next;
    std::mutex mutex;
    Spool spool;
    std::exception_ptr failure;  // `next` cannot go back, so one failure ends it
  };
  const auto state = std::make_shared<State>();
  state->next = std::move(next);
  return {size, [state](int64_t offset, std::span<char> into) {
            const std::scoped_lock lock(state->mutex);
            while (state->spool.bytes().size < offset + std::ssize(into)) {
              if (state->failure) std::rethrow_exception(state->failure);
              try {
                state->spool.append(state->next());
              } catch (...) {
                state->failure = std::current_exception();
              }
            }
            state->spool.bytes().read(offset, into);
          }};
}

void checkSampleFits(double bytes) {
  constexpr double kAlwaysFits = 0x1p28;
  if (bytes <= kAlwaysFits) return;
  const int64_t available = availableMemory();
  // Conversion and batching each take a copy.
  if (3 * bytes <= static_cast<double>(available)) return;
  throw InputError(fmt::format("One sample takes {}, too much for the {} of memory that is free.",
                               formatBytes(static_cast<int64_t>(std::min(bytes, 1e18))),
                               formatBytes(available)));
}

}  // namespace quantscope

#include "core/data/byte_source.h"

#include <fmt/format.h>

#include <QDir>
#include <mutex>
#include <optional>
#include <system_error>

#include "core/base/descriptor.h"
#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/units.h"

namespace quantscope {
namespace {

// Throws unless the file is as it was.
void readUnchanged(const Descriptor& file, int64_t offset, std::span<char> into,
                   std::optional<Fingerprint> content = {}) {
  try {
    if (file.read(offset, into) && (!content || file.status().content == content)) return;
  } catch (const std::system_error& error) {
    throw InputError(fmt::format("Reading failed: {}.", error.code().message()));
  }
  throw InputError("The file has changed since it was opened. Open the samples again.");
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
  try {
    const auto file = std::make_shared<const Descriptor>(path);
    const Descriptor::Status opened = file->status();
    if (!opened.isRegular) throw InputError("It is not a regular file.");
    return {opened.size, [file, opened](int64_t offset, std::span<char> into) {
              readUnchanged(*file, offset, into, opened.content);
            }};
  } catch (const std::system_error& error) {
    throw InputError(error.code().message() + ".");
  }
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
  try {
    if (!store.file) store.file = std::make_unique<Descriptor>();
    store.file->append(store.tail);
    store.file->append(bytes);
  } catch (const std::system_error& error) {
    throw Error(
        fmt::format("The samples cannot be unpacked into {}: {}. Make room, or set TMPDIR to another folder.",
                    QDir::tempPath().toStdString(), error.code().message()));
  }
  store.fileBytes += std::ssize(store.tail) + std::ssize(bytes);
  store.tail.clear();
}

ByteSource Spool::bytes() const {
  return {store_->fileBytes + std::ssize(store_->tail),
          [store = store_](int64_t offset, std::span<char> into) {
            const int64_t inFile = std::clamp<int64_t>(store->fileBytes - offset, 0, std::ssize(into));
            if (inFile > 0) readUnchanged(*store->file, offset, into.first(inFile));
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

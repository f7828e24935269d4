#include "core/data/byte_source.h"

#include <fmt/format.h>

#include <mutex>
#include <system_error>

#include "core/base/descriptor.h"
#include "core/base/error.h"
#include "core/base/memory.h"
#include "core/base/units.h"

namespace quantscope {
namespace {

// Throws unless the file is as it was.
void readUnchanged(const Descriptor& file, int64_t offset, std::span<char> into, Fingerprint content) {
  try {
    if (file.read(offset, into) && file.status().content == content) return;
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

ByteSource bytesIn(const SpillStore& store) {
  return {store.size(), std::bind_front(&SpillStore::read, store)};
}

ByteSource spooledBytes(int64_t size, std::function<std::string()> next) {
  struct State {
    std::function<std::string()> next;
    std::mutex mutex;
    SpillStore store;
    std::exception_ptr failure;  // `next` cannot go back, so one failure ends it
  };
  const auto state = std::make_shared<State>();
  state->next = std::move(next);
  return {size, [state](int64_t offset, std::span<char> into) {
            const std::scoped_lock lock(state->mutex);
            while (state->store.size() < offset + std::ssize(into)) {
              if (state->failure) std::rethrow_exception(state->failure);
              try {
                state->store.append(state->next());
              } catch (...) {
                state->failure = std::current_exception();
              }
            }
            state->store.read(offset, into);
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

#include "core/base/spill_store.h"

#include <fmt/format.h>

#include <QDir>
#include <algorithm>
#include <functional>
#include <optional>

#include "core/base/descriptor.h"
#include "core/base/error.h"

namespace quantscope {

struct SpillStore::State {
  auto withFile(const auto& work) {
    try {
      return work(file ? *file : file.emplace());
    } catch (const std::system_error& error) {
      throw Error(fmt::format("Data cannot be kept in {}: {}. Make room, or set TMPDIR to another folder.",
                              QDir::tempPath().toStdString(), error.code().message()));
    }
  }

  void flush(std::string_view more = {}) {
    withFile([&](const Descriptor& opened) {
      opened.append(tail);
      opened.append(more);
    });
    fileBytes += std::ssize(tail) + std::ssize(more);
    tail.clear();
  }

  std::optional<Descriptor> file;
  int64_t fileBytes = 0;
  std::string tail;  // what follows the file's bytes
};

SpillStore::SpillStore() : state_(std::make_shared<State>()) {}

int64_t SpillStore::size() const {
  return state_->fileBytes + std::ssize(state_->tail);
}

void SpillStore::append(std::string_view bytes) {
  if (std::ssize(state_->tail) + std::ssize(bytes) > kMemoryBytes) {
    state_->flush(bytes);
  } else {
    state_->tail += bytes;
  }
}

void SpillStore::read(int64_t offset, std::span<char> into) const {
  const int64_t inFile = std::clamp<int64_t>(state_->fileBytes - offset, 0, std::ssize(into));
  if (inFile > 0) state_->withFile([&](const Descriptor& file) { file.read(offset, into.first(inFile)); });
  const std::span<char> rest = into.subspan(inFile);
  if (!rest.empty()) state_->tail.copy(rest.data(), rest.size(), offset + inFile - state_->fileBytes);
}

std::shared_ptr<std::byte[]> SpillStore::map() {
  state_->flush();
  return state_->withFile(std::mem_fn(&Descriptor::map));
}

}  // namespace quantscope

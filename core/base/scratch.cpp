#include "core/base/scratch.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <QDir>
#include <QTemporaryFile>
#include <filesystem>

#include "core/base/error.h"

namespace quantscope {

std::vector<std::shared_ptr<std::byte[]>> mapScratchCopies(std::span<const std::string_view> pieces) {
  constexpr size_t kAlignment = 64;
  constexpr size_t kLeftFree = 1'000'000'000;  // for the export, and for other programs
  const std::string folder = QDir::tempPath().toStdString();
  const auto fail = [&] {
    throw Error(
        fmt::format("There is no room for tensors in {}. Set TMPDIR to a folder that has some.", folder));
  };
  std::vector<size_t> offsets{0};
  for (const std::string_view piece : pieces)
    offsets.push_back(offsets.back() + (piece.size() / kAlignment + 1) * kAlignment);
  const size_t size = offsets.back();

  QTemporaryFile file;
  std::error_code unknown;
  if (std::filesystem::space(folder, unknown).available < size + kLeftFree || !file.open()) fail();
  for (size_t i = 0; i < pieces.size(); ++i) {
    if (!file.seek(offsets[i]) || file.write(pieces[i].data(), pieces[i].size()) != std::ssize(pieces[i]))
      fail();
  }
  if (!file.resize(size)) fail();
  // Unlike QFile's own, this mapping outlives the file's descriptor, of which a process has few.
  void* const start = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.handle(), 0);
  if (start == MAP_FAILED) fail();
  const std::shared_ptr<void> mapping(start, [size](void* mapped) { ::munmap(mapped, size); });

  std::vector<std::shared_ptr<std::byte[]>> copies;
  copies.reserve(pieces.size());
  for (size_t i = 0; i < pieces.size(); ++i)
    copies.emplace_back(mapping, static_cast<std::byte*>(start) + offsets[i]);
  return copies;
}

}  // namespace quantscope

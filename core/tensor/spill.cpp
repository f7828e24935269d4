#include "core/tensor/spill.h"

#include <fmt/format.h>

#include <QDir>
#include <array>
#include <system_error>
#include <utility>

#include "core/base/error.h"
#include "core/base/spill_store.h"

namespace quantscope {
namespace {

constexpr int64_t kLeastBytes = 1 << 20;
constexpr int64_t kDiscount = 32;

}  // namespace

int64_t bytesOf(std::span<const Tensor> tensors) {
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.byteSize();
  return bytes;
}

int64_t spill(std::span<Tensor> tensors) {
  const int64_t bytes = bytesOf(tensors);
  if (bytes < kLeastBytes) return bytes;
  constexpr int64_t kLeftFree = 1'000'000'000;  // for the export, and for other programs
  constexpr std::array<char, 64> kPadding{};
  std::error_code unknown;
  if (std::cmp_less(std::filesystem::space(QDir::temp().filesystemPath(), unknown).available,
                    bytes + kLeftFree))
    throw Error(fmt::format("{} is nearly full. Make room, or set TMPDIR to another folder.",
                            QDir::tempPath().toStdString()));
  SpillStore store;
  std::vector<int64_t> offsets;
  for (const Tensor& tensor : tensors) {
    offsets.push_back(store.size());
    store.append(tensor.bytes());
    store.append({kPadding.data(), kPadding.size() - tensor.byteSize() % kPadding.size()});
  }
  const std::shared_ptr<std::byte[]> all = store.map();
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].byteSize() > 0 && tensors[i].type() != ElementType::String)
      tensors[i] = {tensors[i].type(), tensors[i].shape(), {all, all.get() + offsets[i]}};
  }
  return bytes / kDiscount;
}

int64_t spillIfPossible(std::span<Tensor> tensors) {
  try {
    return spill(tensors);
  } catch (const Error&) {
    return bytesOf(tensors);
  }
}

}  // namespace quantscope

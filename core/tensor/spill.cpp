#include "core/tensor/spill.h"

#include <fmt/format.h>

#include <QDir>
#include <array>
#include <system_error>
#include <utility>

#include "core/base/descriptor.h"
#include "core/base/error.h"

namespace quantscope {
namespace {

constexpr int64_t kLeastBytes = 1 << 20;
constexpr int64_t kDiscount = 32;

int64_t bytesOf(std::span<const Tensor> tensors) {
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.byteSize();
  return bytes;
}

std::vector<std::shared_ptr<std::byte[]>> mapCopies(std::span<const Tensor> tensors) {
  constexpr int64_t kLeftFree = 1'000'000'000;  // for the export, and for other programs
  constexpr std::array<char, 64> kPadding{};
  if (std::cmp_less(std::filesystem::space(QDir::temp().filesystemPath()).available,
                    bytesOf(tensors) + kLeftFree))
    throw std::system_error(std::make_error_code(std::errc::no_space_on_device));
  const Descriptor file;
  std::vector<size_t> offsets{0};
  for (const Tensor& tensor : tensors) {
    const size_t padding = kPadding.size() - tensor.byteSize() % kPadding.size();
    file.append(tensor.bytes());
    file.append({kPadding.data(), padding});
    offsets.push_back(offsets.back() + tensor.byteSize() + padding);
  }
  const std::shared_ptr<std::byte[]> all = file.map();
  std::vector<std::shared_ptr<std::byte[]>> copies;
  copies.reserve(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) copies.emplace_back(all, all.get() + offsets[i]);
  return copies;
}

}  // namespace

int64_t spilledBytes(int64_t bytes) {
  return bytes < kLeastBytes ? bytes : bytes / kDiscount;
}

int64_t spill(std::span<Tensor> tensors) {
  const int64_t bytes = bytesOf(tensors);
  if (bytes < kLeastBytes) return bytes;
  try {
    const auto copies = mapCopies(tensors);
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (tensors[i].byteSize() > 0) tensors[i] = {tensors[i].type(), tensors[i].shape(), copies[i]};
    }
  } catch (const std::system_error& error) {
    throw Error(fmt::format("Tensors cannot be kept in {}: {}. Make room, or set TMPDIR to another folder.",
                            QDir::tempPath().toStdString(), error.code().message()));
  }
  return spilledBytes(bytes);
}

int64_t spillIfPossible(std::span<Tensor> tensors) {
  try {
    return spill(tensors);
  } catch (const Error&) {
    return bytesOf(tensors);
  }
}

}  // namespace quantscope

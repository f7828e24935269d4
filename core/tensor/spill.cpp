#include "core/tensor/spill.h"

#include "core/base/error.h"
#include "core/base/scratch.h"

namespace quantscope {
namespace {

constexpr int64_t kLeastBytes = 1 << 20;
constexpr int64_t kDiscount = 32;

int64_t bytesOf(std::span<const Tensor> tensors) {
  int64_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.byteSize();
  return bytes;
}

}  // namespace

int64_t spilledBytes(int64_t bytes) {
  return bytes < kLeastBytes ? bytes : bytes / kDiscount;
}

int64_t spill(std::span<Tensor> tensors) {
  const int64_t bytes = bytesOf(tensors);
  if (bytes < kLeastBytes) return bytes;
  std::vector<std::string_view> pieces(tensors.size());
  std::ranges::transform(tensors, pieces.begin(), &Tensor::bytes);
  const auto copies = mapScratchCopies(pieces);
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!pieces[i].empty()) tensors[i] = {tensors[i].type(), tensors[i].shape(), copies[i]};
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

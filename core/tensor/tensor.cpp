#include "core/tensor/tensor.h"

#include <fmt/format.h>

#include <array>
#include <cstring>

#include "core/base/chunks.h"
#include "core/base/error.h"
#include "core/base/memory.h"

namespace quantscope {
namespace {

struct TypeInfo {
  std::string_view name;
  int bits;
};

// In the order of ElementType.
constexpr auto kTypes = std::to_array<TypeInfo>({{"undefined", 0},
                                                 {"float32", 32},
                                                 {"uint8", 8},
                                                 {"int8", 8},
                                                 {"uint16", 16},
                                                 {"int16", 16},
                                                 {"int32", 32},
                                                 {"int64", 64},
                                                 {"string", 0},
                                                 {"bool", 8},
                                                 {"float16", 16},
                                                 {"float64", 64},
                                                 {"uint32", 32},
                                                 {"uint64", 64},
                                                 {"complex64", 64},
                                                 {"complex128", 128},
                                                 {"bfloat16", 16},
                                                 {"float8_e4m3fn", 8},
                                                 {"float8_e4m3fnuz", 8},
                                                 {"float8_e5m2", 8},
                                                 {"float8_e5m2fnuz", 8},
                                                 {"uint4", 4},
                                                 {"int4", 4},
                                                 {"float4_e2m1fn", 4},
                                                 {"float8_e8m0fnu", 8},
                                                 {"uint2", 2},
                                                 {"int2", 2}});

TypeInfo typeInfo(ElementType type) {
  const auto index = static_cast<size_t>(type);
  return index < kTypes.size() ? kTypes[index] : TypeInfo{"unknown", 0};
}

std::shared_ptr<std::byte[]> allocate(size_t bytes) {
  auto data = std::make_unique_for_overwrite<std::byte[]>(bytes);
  preferHugePages(data.get(), bytes);
  return data;
}

// Copies rows first..first+count of the result, whose axes have these sizes and these strides in `from`.
template <size_t kBytes>
void gatherRows(const std::byte* from, std::byte* to, const Shape& sizes, const Shape& strides, int64_t first,
                int64_t count) {
  constexpr int64_t kSide = 32;  // a square of this side stays in the cache, read along either axis
  const int64_t width = sizes.back();
  const int64_t stride = strides.back();
  for (int64_t top = first; top < first + count; top += kSide) {
    const int64_t height = std::min(kSide, first + count - top);
    std::array<int64_t, kSide> starts{};
    for (int64_t row = 0; row < height; ++row) {
      int64_t rest = top + row;
      for (int64_t axis = std::ssize(sizes) - 2; axis >= 0; rest /= sizes[axis--]) {
        starts[row] += rest % sizes[axis] * strides[axis];
      }
    }
    for (int64_t left = 0; left < width; left += kSide) {
      for (int64_t row = 0; row < height; ++row) {
        for (int64_t column = left; column < std::min(width, left + kSide); ++column) {
          std::memcpy(to + ((top + row) * width + column) * kBytes,
                      from + (starts[row] + column * stride) * kBytes, kBytes);
        }
      }
    }
  }
}

}  // namespace

std::string_view nameOf(ElementType type) {
  return typeInfo(type).name;
}

int bitsOf(ElementType type) {
  return typeInfo(type).bits;
}

bool isFloat(ElementType type) {
  using enum ElementType;
  return type == Float32 || type == Float16 || type == BFloat16 || type == Float64;
}

int64_t elementCount(const Shape& shape) {
  if (std::ranges::find(shape, 0) != shape.end()) return 0;
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

int64_t byteCount(ElementType type, const Shape& shape) {
  const int bits = bitsOf(type);
  return bits % 8 == 0 ? elementCount(shape) * (bits / 8) : divideUp(elementCount(shape), 8 / bits);
}

std::string formatShape(const Shape& shape) {
  std::string text;
  for (const int64_t size : shape) {
    if (!text.empty()) text += "×";
    text += size < 0 ? "?" : std::to_string(size);
  }
  return shape.empty() ? "scalar" : text;
}

Tensor::Tensor(ElementType type, Shape shape)
    : type_(type), shape_(std::move(shape)), data_(allocate(byteSize())) {}

Tensor::Tensor(ElementType type, Shape shape, std::shared_ptr<std::byte[]> data)
    : type_(type), shape_(std::move(shape)), data_(std::move(data)) {}

Tensor takeChannels(const Tensor& values, const ChannelLayout& layout, std::span<const int64_t> channels) {
  Tensor taken(ElementType::Float32, {layout.outer * std::ssize(channels) * layout.inner});
  float* to = taken.fill<float>().data();
  const float* const from = values.floats().data();
  for (int64_t outer = 0; outer < layout.outer; ++outer) {
    for (const int64_t channel : channels)
      to = std::copy_n(from + (outer * layout.channels + channel) * layout.inner, layout.inner, to);
  }
  return taken;
}

Tensor transpose(const Tensor& tensor, const std::vector<int64_t>& permutation) {
  static constexpr std::array kGatherers{gatherRows<1>, gatherRows<2>, gatherRows<4>, gatherRows<8>,
                                         gatherRows<16>};
  if (std::ranges::is_sorted(permutation)) return tensor;
  const auto bytes = static_cast<unsigned>(bitsOf(tensor.type()) / 8);
  if (bytes == 0) throw Error(fmt::format("Values of type {} cannot be transposed.", nameOf(tensor.type())));

  const Shape& stored = tensor.shape();
  Shape sizes;
  Shape strides;
  for (const int64_t axis : permutation) {
    sizes.push_back(stored[axis]);
    strides.push_back(elementCount({stored.begin() + axis + 1, stored.end()}));
  }
  Tensor result(tensor.type(), sizes);
  if (result.size() == 0) return result;
  const int64_t rowsAtOnce = std::max<int64_t>(32, kChunkSize / sizes.back());
  forEachChunk(result.size() / sizes.back(), rowsAtOnce, [&](int64_t first, int64_t count) {
    kGatherers[std::countr_zero(bytes)](tensor.values<std::byte>().data(), result.fill<std::byte>().data(),
                                        sizes, strides, first, count);
  });
  return result;
}

}  // namespace quantscope

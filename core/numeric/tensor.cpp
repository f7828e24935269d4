#include "core/numeric/tensor.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "core/base/error.h"
#include "core/numeric/chunks.h"
#include "core/numeric/kernels.h"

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
#ifdef MADV_HUGEPAGE
  // Touching fresh memory in small pages costs more than most kernels do.
  constexpr size_t kHugePage = size_t{2} << 20;
  void* start = data.get();
  if (std::align(kHugePage, kHugePage, start, bytes))
    madvise(start, bytes - bytes % kHugePage, MADV_HUGEPAGE);
#endif
  return data;
}

// Elements that C++ has no arithmetic type for. Any byte but 0 is true.
struct Boolean {
  uint8_t byte;
};
template <const SmallFloat& kKind>
struct Half {
  static constexpr const SmallFloat& kind = kKind;
  uint16_t code;
};

template <class Visitor>
bool visitElement(ElementType type, const Visitor& visitor) {
  const auto visit = [&](ElementType candidate, auto element) {
    if (candidate == type) visitor(element);
    return candidate == type;
  };
  using enum ElementType;
  return visit(Float32, float{}) || visit(Float64, double{}) || visit(Float16, Half<kFloat16>{}) ||
         visit(BFloat16, Half<kBFloat16>{}) || visit(Bool, Boolean{}) || visit(Int8, int8_t{}) ||
         visit(UInt8, uint8_t{}) || visit(Int16, int16_t{}) || visit(UInt16, uint16_t{}) ||
         visit(Int32, int32_t{}) || visit(UInt32, uint32_t{}) || visit(Int64, int64_t{}) ||
         visit(UInt64, uint64_t{});
}

template <class To, class From>
To convertElement(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_same_v<From, Boolean>) {
    return convertElement<To>(value.byte != 0 ? 1 : 0);
  } else if constexpr (std::is_class_v<From>) {
    return convertElement<To>(From::kind.decode(value.code));
  } else if constexpr (std::is_same_v<To, Boolean>) {
    return {value != 0};
  } else if constexpr (std::is_class_v<To>) {
    return {static_cast<uint16_t>(To::kind.encode(static_cast<float>(value)))};
  } else if constexpr (std::is_floating_point_v<To>) {
    return static_cast<To>(value);
  } else if constexpr (std::is_floating_point_v<From>) {
    const From whole = std::isnan(value) ? 0 : std::rint(value);
    if (whole >= static_cast<From>(Limits::max())) return Limits::max();
    return whole <= static_cast<From>(Limits::min()) ? Limits::min() : static_cast<To>(whole);
  } else {
    if (std::in_range<To>(value)) return static_cast<To>(value);
    return value > 0 ? Limits::max() : Limits::min();
  }
}

// Converts through a type that holds every source value, so that there are two short lists of
// loops and not one for each pair of types.
template <class Wide>
void convertThrough(const Tensor& source, Tensor& result, int64_t first, int64_t count) {
  std::array<Wide, 1024> wide;
  for (int64_t at = first; at < first + count; at += std::ssize(wide)) {
    const int64_t length = std::min<int64_t>(wide.size(), first + count - at);
    visitElement(source.type(), [&]<class From>(From) {
      std::ranges::transform(source.values<From>().subspan(at, length), wide.begin(),
                             [](From value) { return convertElement<Wide>(value); });
    });
    visitElement(result.type(), [&]<class To>(To) {
      std::transform(wide.begin(), wide.begin() + length, result.fill<To>().begin() + at,
                     [](Wide value) { return convertElement<To>(value); });
    });
  }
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

bool isConvertible(ElementType type) {
  return visitElement(type, [](auto) {});
}

Tensor convert(const Tensor& tensor, ElementType type) {
  if (tensor.type() == type) return tensor;
  if (!isConvertible(tensor.type()) || !isConvertible(type)) {
    throw InputError(
        fmt::format("Values of type {} cannot be converted to {}.", nameOf(tensor.type()), nameOf(type)));
  }
  Tensor result(type, tensor.shape());
  forEachChunk(tensor.size(), kChunkSize, [&](int64_t first, int64_t count) {
    if (type == ElementType::Float32 && isFloat(tensor.type()) && bitsOf(tensor.type()) == 16) {
      const Coder coder(tensor.type() == ElementType::Float16 ? Format::Fp16 : Format::Bf16);
      kernels().decode(coder, &tensor.values<std::byte>()[2 * first], {},
                       result.fill<float>().subspan(first, count));
    } else if (isFloat(tensor.type()) || isFloat(type)) {
      convertThrough<double>(tensor, result, first, count);
    } else {
      convertThrough<int64_t>(tensor, result, first, count);
    }
  });
  return result;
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

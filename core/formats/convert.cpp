#include "core/formats/convert.h"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "core/base/chunks.h"
#include "core/base/error.h"
#include "core/formats/kernels.h"

namespace quantscope {
namespace {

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

}  // namespace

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

}  // namespace quantscope

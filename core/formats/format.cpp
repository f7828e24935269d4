#include "core/formats/format.h"

#include <array>

#include "core/base/text.h"

namespace quantscope {
namespace {

constexpr std::array<float, 2> kSigns{-1, 1};

// The values of E2M1, with one zero.
constexpr std::array<float, 15> kFp4{-6, -4, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4, 6};

// NormalFloat (Dettmers et al., 2023): quantiles of a normal distribution, with an exact zero.
constexpr std::array<float, 16> kNf4{
    -1.0F,      -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.09105004F, 0.0F,
    0.0795803F, 0.1609302F,  0.2461123F,   0.33791524F,  0.44070983F,  0.562617F,    0.72295684F,  1.0F};

using enum Coding;
using Type = ElementType;
constexpr Type kDigits = Type::Undefined;

// clang-format off
constexpr auto kFormats = std::to_array<FormatInfo>({
  {Format::Int8,    "int8",    "8-bit signed integers",          Integer,     8,   Type::Int8,       Type::Int8,       10, -128, 127},
  {Format::UInt8,   "uint8",   "8-bit unsigned integers",        Integer,     8,   Type::UInt8,      Type::UInt8,      10, 0, 255},
  {Format::Int16,   "int16",   "16-bit signed integers",         Integer,     16,  Type::Int16,      Type::Int16,      21, -32768, 32767},
  {Format::Int4,    "int4",    "4-bit signed integers",          Integer,     4,   Type::Int8,       Type::Int4,       21, -8, 7},
  {Format::UInt4,   "uint4",   "4-bit unsigned integers",        Integer,     4,   Type::UInt8,      Type::UInt4,      21, 0, 15},
  {Format::Int7,    "int7",    "7-bit signed integers",          Integer,     7,   Type::Int8,       kDigits,          0,  -64, 63},
  {Format::Int6,    "int6",    "6-bit signed integers",          Integer,     6,   Type::Int8,       kDigits,          0,  -32, 31},
  {Format::Int5,    "int5",    "5-bit signed integers",          Integer,     5,   Type::Int8,       kDigits,          0,  -16, 15},
  {Format::Int3,    "int3",    "3-bit signed integers",          Integer,     3,   Type::Int8,       kDigits,          0,  -4, 3},
  {Format::Int2,    "int2",    "2-bit signed integers",          Integer,     2,   Type::Int8,       Type::Int2,       25, -2, 1},
  {Format::Ternary, "ternary", "-1, 0 or 1, five to a byte",     Integer,     1.6, Type::Int8,       kDigits,          0,  -1, 1},
  {Format::Binary,  "binary",  "-1 or 1, eight to a byte",       Codebook,    1,   Type::UInt8,      kDigits,          0,  0, 1, kSigns},
  {Format::Fp16,    "fp16",    "16-bit floats, up to 65,504",    Cast,        16,  Type::Float16,    Type::Float16,    7},
  {Format::Bf16,    "bf16",    "16-bit floats of wide range",    Cast,        16,  Type::BFloat16,   Type::BFloat16,   13},
  {Format::Fp8E4M3, "fp8e4m3", "8-bit floats, 3 mantissa bits",  ScaledFloat, 8,   Type::Float8E4M3, Type::Float8E4M3, 19},
  {Format::Fp8E5M2, "fp8e5m2", "8-bit floats, 2 mantissa bits",  ScaledFloat, 8,   Type::Float8E5M2, Type::Float8E5M2, 19},
  {Format::Fp4,     "fp4",     "4-bit floats (E2M1)",            Codebook,    4,   Type::UInt8,      kDigits,          0,  0, 14, kFp4},
  {Format::Nf4,     "nf4",     "16 quantiles of a bell curve",   Codebook,    4,   Type::UInt8,      kDigits,          0,  0, 15, kNf4},
  {Format::Float,   "float",   "not quantized: kept as stored",  Kept,        32,  Type::Float32,    Type::Float32,    1},
});
// clang-format on

}  // namespace

std::span<const FormatInfo> formatTable() {
  return kFormats;
}

const FormatInfo& infoOf(Format format) {
  return kFormats[static_cast<size_t>(format)];
}

std::optional<Format> findFormat(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, lowercase(name), &FormatInfo::name);
  return found == kFormats.end() ? std::nullopt : std::optional(found->format);
}

}  // namespace quantscope

#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "core/tensor/tensor.h"

namespace quantscope {

enum class Format {
  Int8,
  UInt8,
  Int16,
  Int4,
  UInt4,
  Int7,
  Int6,
  Int5,
  Int3,
  Int2,
  Ternary,
  Binary,
  Fp16,
  Bf16,
  Fp8E4M3,
  Fp8E5M2,
  Fp4,
  Nf4,
  Float,
};

// How a code becomes a weight, always in float32 arithmetic.
enum class Coding {
  Integer,      // (code - zero point) × scale
  Codebook,     // codebook[code] × scale
  ScaledFloat,  // code × scale, where the code is a small float
  Cast,         // the code is a float, and there is no scale
  Kept,         // the tensor stays as stored
};

// One row of the format table.
struct FormatInfo {
  Format format;
  std::string_view name;
  std::string_view description;  // a few words for a tooltip
  Coding coding;
  double bits;           // in the file, for one weight: 1.6 for ternary, 32 for float
  ElementType codeType;  // of unpacked codes: Int8 or UInt8 for integers and codebooks of up to 8 bits
  // The ONNX type that holds codes at their true width, or Undefined where we pack digits.
  ElementType nativeType;
  int nativeOpset;  // the first at which Cast or DequantizeLinear takes nativeType
  int lowestCode;   // Integer and Codebook only
  int highestCode;
  std::span<const float> codebook;  // ascending

  bool isUnsigned() const { return coding == Coding::Integer && lowestCode == 0; }
  bool hasScale() const { return coding != Coding::Cast && coding != Coding::Kept; }
  // Not ONNX's 2-bit type: its opset lacks other kernels, and ONNX Runtime computes wrongly with it.
  bool canDequantize() const {
    return hasScale() && bits >= 4 && nativeType != ElementType::Undefined && coding != Coding::Codebook;
  }
  int levels() const { return highestCode - lowestCode + 1; }
};

std::span<const FormatInfo> formatTable();  // in the order of Format
const FormatInfo& infoOf(Format format);
std::optional<Format> findFormat(std::string_view name);  // in any letter case

}  // namespace quantscope

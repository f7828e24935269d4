#pragma once

#include <vector>

#include "core/formats/format.h"
#include "core/tensor/tensor.h"

namespace quantscope {

// Codes as the format's nativeType, with the same shape: 4-bit ones two to a byte, low bits first.
Tensor packNative(const Tensor& codes, Format format);

// Integer and Codebook formats under 8 bits are stored in planes. Each byte of a plane holds `digits` digits
// in `base`, the first one lowest. A code less the format's lowest is the sum of its digits, each times its
// plane's `unit`. So a table of 256 rows unpacks any plane.
struct Plane {
  int base;
  int digits;
  int unit;
};
std::vector<Plane> planesOf(Format format);  // of 4, 2 and 1 bits for int7; one in base 3 for ternary

// Each row fills whole bytes in every plane, so that rows can be gathered.
int64_t paddedLength(Format format, int64_t length);

// UInt8 of shape [rows, bytes a row].
Tensor packPlane(const Tensor& codes, Format format, const Plane& plane, int64_t rows);

// Integer codes of 2, 4 or 8 bits, as [rows, length], in the form that MatMulNBits reads: less the format's
// lowest, low bits first, and each row padded to whole blocks. UInt8 of shape [rows, blocks, bytes a block].
Tensor packBlocks(const Tensor& codes, Format format, int64_t blockSize);

}  // namespace quantscope

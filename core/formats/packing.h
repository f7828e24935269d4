#pragma once

#include "core/formats/format.h"
#include "core/tensor/tensor.h"

namespace quantscope {

// Codes as the format's nativeType, with the same shape: 4-bit ones two to a byte, low bits first.
Tensor packNative(const Tensor& codes, Format format);

// For Integer and Codebook formats under 8 bits. A code less the format's lowest is a digit in base
// levels(), and a word of `bytes` little-endian bytes holds `digits` of them, the first one lowest.
struct Word {
  int bytes;
  int digits;
};
Word wordOf(Format format);  // {1, 5} for ternary, {3, 8} for int3, {5, 8} for int5

// UInt8 of shape [rows, words a row, word.bytes]. Each row starts a new word, so that rows can be gathered.
Tensor packDigits(const Tensor& codes, Format format, int64_t rows);

// Integer codes of 4 or 8 bits, as [rows, length], in the form that MatMulNBits reads: less the format's
// lowest, low bits first, and each row padded to whole blocks. UInt8 of shape [rows, blocks, bytes a block].
Tensor packBlocks(const Tensor& codes, Format format, int64_t blockSize);

}  // namespace quantscope

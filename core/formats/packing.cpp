#include "core/formats/packing.h"

#include <cmath>
#include <cstring>

#include "core/base/chunks.h"

namespace quantscope {
namespace {

// Moves the low kBits bits of each of eight bytes together, the first byte's lowest.
template <int kBits>
uint64_t squeeze(uint64_t bytes) {
  constexpr auto kLow = [](int bits) { return (uint64_t{1} << bits) - 1; };
  bytes &= 0x0101010101010101 * kLow(kBits);
  bytes = (bytes | bytes >> (8 - kBits)) & 0x0001000100010001 * kLow(2 * kBits);
  bytes = (bytes | bytes >> (16 - 2 * kBits)) & 0x0000000100000001 * kLow(4 * kBits);
  return bytes | bytes >> (32 - 4 * kBits);
}

template <int kBits>
void packBits(std::span<const uint8_t> codes, uint8_t* packed) {
  forEachChunk(std::ssize(codes), kChunkSize, [=](int64_t first, int64_t count) {
    const uint8_t* from = &codes[first];
    uint8_t* to = packed + first / 8 * kBits;
    const auto pack = [&](int64_t length) {
      uint64_t word = 0;
      std::memcpy(&word, from, length);
      word = squeeze<kBits>(word);
      std::memcpy(to, &word, divideUp(length * kBits, 8));
    };
    for (; count >= 8; count -= 8, from += 8, to += kBits) pack(8);
    if (count > 0) pack(count);
  });
}

}  // namespace

Tensor packNative(const Tensor& codes, Format format) {
  const ElementType type = infoOf(format).nativeType;
  if (type == codes.type()) return codes;
  Tensor packed(type, codes.shape());
  (bitsOf(type) == 4 ? packBits<4> : packBits<2>)(codes.values<uint8_t>(), packed.fill<uint8_t>().data());
  return packed;
}

Word wordOf(Format format) {
  const double bits = infoOf(format).bits;
  for (int bytes = 1;; ++bytes) {
    const double digits = 8 * bytes / bits;
    if (std::abs(digits - std::round(digits)) < 1e-9) return {bytes, static_cast<int>(std::lround(digits))};
  }
}

Tensor packDigits(const Tensor& codes, Format format, int64_t rows) {
  const Word word = wordOf(format);
  const uint64_t base = infoOf(format).levels();
  const int lowest = infoOf(format).lowestCode;
  const int64_t width = rows == 0 ? 0 : codes.size() / rows;
  const int64_t wordsInRow = divideUp(width, word.digits);
  Tensor packed(ElementType::UInt8, {rows, wordsInRow, word.bytes});
  forEachChunk(rows * wordsInRow, kChunkSize, [&](int64_t first, int64_t count) {
    int64_t column = first % wordsInRow * word.digits;
    const int8_t* row = codes.values<int8_t>().data() + first / wordsInRow * width;
    uint8_t* to = packed.fill<uint8_t>().data() + first * word.bytes;
    for (int64_t i = 0; i < count; ++i) {
      uint64_t number = 0;
      for (int64_t at = std::min(width, column + word.digits) - 1; at >= column; --at) {
        number = number * base + (row[at] - lowest);
      }
      for (int byte = 0; byte < word.bytes; ++byte) *to++ = static_cast<uint8_t>(number >> (8 * byte));
      column += word.digits;
      if (column >= width) {
        column = 0;
        row += width;
      }
    }
  });
  return packed;
}

Tensor packBlocks(const Tensor& codes, Format format, int64_t blockSize) {
  const FormatInfo& info = infoOf(format);
  const int64_t rows = codes.shape()[0];
  const int64_t length = codes.shape()[1];
  const int64_t blocks = (length + blockSize - 1) / blockSize;
  const int64_t blockBytes = info.bits == 4 ? blockSize / 2 : blockSize;
  Tensor packed(ElementType::UInt8, {rows, blocks, blockBytes});
  std::vector<uint8_t> digits(blocks * blockSize);
  const auto offset = static_cast<uint8_t>(-info.lowestCode);
  const uint8_t* from = codes.values<uint8_t>().data();
  uint8_t* to = packed.fill<uint8_t>().data();
  for (int64_t row = 0; row < rows; ++row, from += length) {
    for (int64_t i = 0; i < length; ++i) digits[i] = from[i] + offset;
    if (info.bits == 4) {
      for (size_t i = 0; i < digits.size(); i += 2) *to++ = digits[i] | digits[i + 1] << 4;
    } else {
      to = std::ranges::copy(digits, to).out;
    }
  }
  return packed;
}

}  // namespace quantscope

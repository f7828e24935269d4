#include "core/formats/packing.h"

#include <array>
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

std::vector<Plane> planesOf(Format format) {
  if (format == Format::Ternary) return {{3, 5, 1}};
  std::vector<Plane> planes;
  int unit = 1;
  for (const int bits : {4, 2, 1}) {
    if ((static_cast<int>(infoOf(format).bits) & bits) == 0) continue;
    planes.push_back({1 << bits, 8 / bits, unit});
    unit <<= bits;
  }
  return planes;
}

int64_t paddedLength(Format format, int64_t length) {
  const int digits = planesOf(format).back().digits;
  return divideUp(length, digits) * digits;
}

Tensor packPlane(const Tensor& codes, Format format, const Plane& plane, int64_t rows) {
  const FormatInfo& info = infoOf(format);
  std::array<uint8_t, 256> digitOf{};
  for (int level = 0; level < info.levels(); ++level)
    digitOf[static_cast<uint8_t>(info.lowestCode + level)] = level / plane.unit % plane.base;
  const int64_t length = rows == 0 ? 0 : codes.size() / rows;
  const int64_t bytesInRow = paddedLength(format, length) / plane.digits;
  Tensor packed(ElementType::UInt8, {rows, bytesInRow});
  forEachChunk(packed.size(), kChunkSize,
               [&, base = plane.base, digits = plane.digits](int64_t first, int64_t count) {
                 int64_t column = first % bytesInRow * digits;
                 const uint8_t* row = codes.values<uint8_t>().data() + first / bytesInRow * length;
                 for (uint8_t& byte : packed.fill<uint8_t>().subspan(first, count)) {
                   int number = 0;
                   for (int64_t at = std::min(length, column + digits) - 1; at >= column; --at)
                     number = number * base + digitOf[row[at]];
                   byte = static_cast<uint8_t>(number);
                   column += digits;
                   if (column == bytesInRow * digits) {
                     column = 0;
                     row += length;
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
  const auto bits = static_cast<int>(info.bits);
  const int64_t blockBytes = blockSize * bits / 8;
  Tensor packed(ElementType::UInt8, {rows, blocks, blockBytes});
  std::vector<uint8_t> digits(blocks * blockSize);
  const auto offset = static_cast<uint8_t>(-info.lowestCode);
  const uint8_t* from = codes.values<uint8_t>().data();
  uint8_t* to = packed.fill<uint8_t>().data();
  for (int64_t row = 0; row < rows; ++row, from += length) {
    for (int64_t i = 0; i < length; ++i) digits[i] = from[i] + offset;
    if (bits == 2) {
      for (size_t i = 0; i < digits.size(); i += 4)
        *to++ = digits[i] | digits[i + 1] << 2 | digits[i + 2] << 4 | digits[i + 3] << 6;
    } else if (bits == 4) {
      for (size_t i = 0; i < digits.size(); i += 2) *to++ = digits[i] | digits[i + 1] << 4;
    } else {
      to = std::ranges::copy(digits, to).out;
    }
  }
  return packed;
}

}  // namespace quantscope

#include "core/data/npy.h"

#include <fmt/format.h>

#include <QString>
#include <array>
#include <numeric>

#include "core/base/error.h"
#include "core/base/parse.h"

namespace quantscope {
namespace {

constexpr int64_t kLongestHeader = 1 << 16;
constexpr size_t kHighestRank = 32;

[[noreturn]] void refuseHeader() {
  throw InputError("Its .npy header is damaged. Save it again with numpy.save.");
}

// The header is a Python dictionary. This gives its text from a key's value on.
std::string_view valueAt(std::string_view header, std::string_view key) {
  const size_t at = header.find(key);
  const size_t colon = header.find(':', at);
  if (colon == std::string_view::npos) refuseHeader();
  return trimmed(header.substr(colon + 1));
}

std::string_view enclosed(std::string_view value, std::string_view opening, std::string_view closing) {
  const size_t end = value.find_first_of(closing, 1);
  if (value.find_first_of(opening) != 0 || end == std::string_view::npos) refuseHeader();
  return value.substr(1, end - 1);
}

Shape shapeOf(std::string_view header) {
  std::vector<std::string_view> sizes = split(enclosed(valueAt(header, "shape"), "(", ")"), ",");
  if (trimmed(sizes.back()).empty()) sizes.pop_back();
  Shape shape;
  double span = 1;  // of the sizes other than 0, so that no part of the shape can overflow
  for (const std::string_view written : sizes) {
    const auto size = parseNumber<int64_t>(written.substr(0, written.find('L')));  // Python 2 wrote 28L
    if (!size || *size < 0) refuseHeader();
    span *= std::max(1.0, static_cast<double>(*size));
    shape.push_back(*size);
  }
  if (shape.size() > kHighestRank || span > 0x1p56) refuseHeader();
  return shape;
}

ElementType typeOf(std::string_view code) {
  using enum ElementType;
  // NumPy has no bfloat16 of its own, and saves that of ml_dtypes as two plain bytes.
  static constexpr auto kTypes = std::to_array<std::pair<std::string_view, ElementType>>({{"b1", Bool},
                                                                                          {"i1", Int8},
                                                                                          {"i2", Int16},
                                                                                          {"i4", Int32},
                                                                                          {"i8", Int64},
                                                                                          {"u1", UInt8},
                                                                                          {"u2", UInt16},
                                                                                          {"u4", UInt32},
                                                                                          {"u8", UInt64},
                                                                                          {"f2", Float16},
                                                                                          {"f4", Float32},
                                                                                          {"f8", Float64},
                                                                                          {"V2", BFloat16}});
  for (const auto& [name, type] : kTypes) {
    if (name == code) return type;
  }
  if (code.starts_with('O')) {
    throw InputError(
        "It holds pickled Python objects, which are never loaded because they can run code. Save a numeric "
        "array, or text with astype(str); for samples of different shapes, save a folder with a file for "
        "each.");
  }
  throw InputError(
      fmt::format("It holds values of NumPy type \"{}\". Save booleans, integers or floats of up to 64 bits.",
                  code.substr(0, 20)));
}

ByteSource withBytesSwapped(const ByteSource& bytes, int64_t width) {
  return {bytes.size, [read = bytes.read, width](int64_t offset, std::span<char> into) {
            read(offset, into);
            for (size_t at = 0; at + width <= into.size(); at += width)
              std::ranges::reverse(into.subspan(at, width));
          }};
}

// In Fortran order a sample is spread over the whole file, so a band of samples is gathered at a time.
ByteSource inRowOrder(const Array& array) {
  const int64_t rows = array.shape.front();
  const int64_t width = bitsOf(array.type) / 8;
  const int64_t rowLength = elementCount(array.shape) / rows;
  checkSampleFits(static_cast<double>(rowLength * width));
  const int64_t bandRows = std::max<int64_t>(1, SpillStore::kMemoryBytes / (rowLength * width));
  return spooledBytes(rows * rowLength * width, [=, first = int64_t{0}]() mutable {
    Shape reversed(array.shape.rbegin(), array.shape.rend());
    const int64_t count = reversed.back() = std::min(bandRows, rows - first);
    Tensor band(array.type, reversed);
    const int64_t run = count == rows ? band.byteSize() : count * width;
    for (int64_t i = 0; i * run < band.byteSize(); ++i) {
      array.values.read((i * rows + first) * width, band.fill<char>().subspan(i * run, run));
    }
    first += count;
    std::vector<int64_t> axes(reversed.size());
    std::iota(axes.rbegin(), axes.rend(), 0);
    return std::string(transpose(band, axes).bytes());
  });
}

// NumPy gives every string the room of the longest, as UTF-32 ("U") or as bytes ("S").
Array stringArray(std::string_view code, bool bigEndian, const Shape& shape, const ByteSource& bytes) {
  const bool wide = code.starts_with('U');
  const auto length = parseNumber<int32_t>(code.substr(1));
  if (!length || *length < 0) refuseHeader();
  const int64_t width = int64_t{*length} * (wide ? 4 : 1);
  if (static_cast<double>(std::max<int64_t>(width, 1)) * static_cast<double>(elementCount(shape)) >
      static_cast<double>(bytes.size)) {
    throw InputError(
        fmt::format("It is truncated: {} strings of type \"{}\" are not all there. Copy or save it again.",
                    formatShape(shape), code));
  }
  const ByteSource values = wide && bigEndian ? withBytesSwapped(bytes, 4) : bytes;
  return {.type = ElementType::String, .shape = shape, .string = [=](int64_t index) {
            std::string text = values.text(index * width, width);
            if (wide)
              text = QString::fromUcs4(reinterpret_cast<const char32_t*>(text.data()), *length).toStdString();
            return text.erase(text.find_last_not_of('\0') + 1);
          }};
}

// The header's text, and where the values start.
std::pair<std::string, int64_t> readHeader(const ByteSource& bytes) {
  const std::string start = bytes.text(0, 12);
  if (!start.starts_with(kNpyMagic)) throw InputError("It is not a NumPy array. Save it with numpy.save.");
  if (start.size() < 12) throw InputError("It is truncated within its header. Copy or save it again.");
  if (start[6] < 1 || start[6] > 3) refuseHeader();
  const int lengthBytes = start[6] == 1 ? 2 : 4;
  int64_t length = 0;
  for (int i = 0; i < lengthBytes; ++i) length |= int64_t{static_cast<uint8_t>(start[8 + i])} << (8 * i);
  if (length > kLongestHeader) refuseHeader();
  const int64_t end = 8 + lengthBytes + length;
  if (end > bytes.size) throw InputError("It is truncated within its header. Copy or save it again.");
  return {bytes.text(8 + lengthBytes, length), end};
}

}  // namespace

Array openNpy(const ByteSource& bytes) {
  const auto [header, valuesAt] = readHeader(bytes);
  if (valueAt(header, "descr").starts_with('[')) {
    throw InputError("It holds records with named fields. Save each field as an array of an .npz file.");
  }
  std::string_view code = enclosed(valueAt(header, "descr"), "'\"", "'\"");
  const bool bigEndian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  const bool inFortranOrder = valueAt(header, "fortran_order").starts_with("True");
  if (code.find_first_of("US") == 0) {
    if (inFortranOrder)
      throw InputError("It holds strings in Fortran order. Save numpy.ascontiguousarray of it.");
    return stringArray(code, bigEndian, shapeOf(header), bytes.from(valuesAt));
  }

  Array array{typeOf(code), shapeOf(header), bytes.from(valuesAt)};
  const int64_t needed = byteCount(array.type, array.shape);
  if (array.values.size < needed) {
    throw InputError(
        fmt::format("It is truncated: {} {} takes {} bytes, and {} are there. Copy or save it again.",
                    nameOf(array.type), formatShape(array.shape), needed, array.values.size));
  }
  if (array.type == ElementType::BFloat16)
    array.notes.emplace_back("Values of two plain bytes were taken as bfloat16.");
  if (inFortranOrder && array.shape.size() > 1 && needed > 0) {
    array.values = inRowOrder(array);
    array.notes.emplace_back("Values in Fortran order were converted.");
  }
  if (bigEndian) {
    array.values = withBytesSwapped(array.values, bitsOf(array.type) / 8);
    array.notes.emplace_back("Big-endian values were converted.");
  }
  return array;
}

}  // namespace quantscope

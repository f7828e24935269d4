#include "core/data/labels.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/parse.h"
#include "core/data/label_list.h"
#include "core/data/npy.h"
#include "core/formats/convert.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

bool isClass(double value) {
  return value >= 0 && value <= INT32_MAX && value == std::floor(value);
}

bool isOneHot(std::span<const double> values, int64_t width) {
  if (width < 2 || values.empty()) return false;
  for (size_t at = 0; at < values.size(); at += width) {
    const auto row = values.subspan(at, width);
    if (std::ranges::count(row, 1.0) != 1 || std::ranges::count(row, 0.0) != width - 1) return false;
  }
  return true;
}

Array labelArray(const SampleFile& file) {
  if (file.arrays.size() == 1) return file.arrays.front().open();
  const auto named = std::ranges::find_if(file.arrays, isLabelHeading, &NamedArray::name);
  if (named == file.arrays.end()) {
    throw InputError(fmt::format("It holds {}. Name one of them \"labels\", or save it alone.",
                                 counted(std::ssize(file.arrays), "array")));
  }
  return named->open();
}

std::vector<int64_t> numpyLabels(const fs::path& path) {
  const Array array = labelArray(readNumpy(path, {}));
  checkSampleFits(8 * static_cast<double>(elementCount(array.shape)));
  Tensor stored(array.type, array.shape);
  array.values.read(0, stored.fill<char>());
  const Tensor wide = convert(stored, ElementType::Float64);
  const auto values = wide.values<double>();
  const int64_t width = array.shape.size() == 2 ? array.shape.back() : 1;
  const bool oneHot = isOneHot(values, width);
  std::vector<int64_t> labels;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    if (!isClass(values[i])) {
      throw InputError(
          fmt::format("It holds {}, which is no class number. Classes count from 0.", values[i]));
    }
    if (!oneHot) labels.push_back(static_cast<int64_t>(values[i]));
    if (oneHot && values[i] == 1) labels.push_back(i % width);
  }
  return labels;
}

}  // namespace

bool isLabelHeading(std::string_view heading) {
  const std::string name = lowercase(heading);
  return name == "label" || name == "labels" || name == "class";
}

int64_t labelAt(const TableRow& row, size_t column) {
  NumberReader numbers(',');
  const double value = numbers.read(row, column);
  numbers.finish();
  if (!isClass(value)) {
    throw InputError(
        fmt::format("Line {} holds {}, which is no class number. Classes count from 0.", row.line, value));
  }
  return static_cast<int64_t>(value);
}

std::vector<int64_t> readLabels(const fs::path& path, Files sampleFiles, const ClassNames& names) {
  const ByteSource bytes = fileBytes(path);
  const std::string start = bytes.text(0, 8);
  const bool isNumpy =
      start.starts_with(kNpyMagic) || start.starts_with("PK\x03\x04") || path.extension() == ".npy";
  return isNumpy ? numpyLabels(path) : readLabelList(bytes, sampleFiles, names);
}

}  // namespace quantscope

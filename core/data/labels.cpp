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

std::vector<int64_t> namedLabels(const Array& array, const ClassNames& names) {
  std::vector<std::string> texts(elementCount(array.shape));
  for (int64_t i = 0; i < std::ssize(texts); ++i) texts[i] = array.string(i);
  std::vector<int64_t> labels;
  for (const std::optional<int64_t>& label : classesOf(texts, names)) {
    if (!label) {
      throw InputError(
          fmt::format("It holds \"{}\", which is neither a class number nor a name in config.json.",
                      texts[labels.size()]));
    }
    labels.push_back(*label);
  }
  return labels;
}

std::vector<int64_t> numpyLabels(const fs::path& path, const ClassNames& names) {
  const Array array = labelArray(readNumpy(path, {}));
  checkSampleFits(8 * static_cast<double>(elementCount(array.shape)));
  if (array.type == ElementType::String) return namedLabels(array, names);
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

Classes classesOf(std::span<const std::string> labels, const ClassNames& names) {
  Classes named;
  Classes numbered;
  for (const std::string& label : labels) {
    const std::optional<double> value = NumberReader::valueOf(label);
    const auto number = value && isClass(*value) ? std::optional(static_cast<int64_t>(*value)) : std::nullopt;
    std::optional<int64_t> name = names.find(label);
    if (!name && number) name = names.find(std::to_string(*number));  // a spreadsheet may have made it 3.0
    named.push_back(name);
    numbered.push_back(value ? number : name);
  }
  return std::ranges::count(named, std::optional<int64_t>()) == 0 ? named : numbered;
}

std::vector<int64_t> usableLabels(std::span<const std::string> labels, std::span<const int64_t> lines,
                                  const ClassNames& names, std::vector<std::string>& notes) {
  std::vector<int64_t> usable;
  for (const std::optional<int64_t>& label : classesOf(labels, names)) {
    if (!label) {
      notes.push_back(fmt::format(
          "The labels were not used: \"{}\" on line {} is neither a class number nor a name in config.json.",
          labels[usable.size()], lines[usable.size()]));
      return {};
    }
    usable.push_back(*label);
  }
  return usable;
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
  return isNumpy ? numpyLabels(path, names) : readLabelList(bytes, sampleFiles, names);
}

}  // namespace quantscope

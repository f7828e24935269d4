#include "core/data/labels.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <set>

#include "core/base/error.h"
#include "core/base/parse.h"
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

// Rows name a sample by its file, with or without folders and extension.
std::vector<int64_t> labelsByName(const std::vector<TableRow>& rows, size_t column,
                                  const std::vector<fs::path>& files) {
  std::map<std::string, int64_t> byName;
  for (const TableRow& row : rows) {
    std::string name = row.cells.front();
    std::ranges::replace(name, '\\', '/');
    const int64_t label = labelAt(row, column);
    if (byName.emplace(fs::path(name).lexically_normal().string(), label).first->second != label) {
      throw InputError(fmt::format("Line {} gives {} a second label. Keep one of the two.", row.line, name));
    }
  }
  std::vector<int64_t> labels;
  for (const fs::path& given : files) {
    const fs::path file = fs::absolute(given).lexically_normal();
    auto found = byName.find(file.stem().string());
    fs::path tail;
    for (auto part = file.end(); part != file.begin();) {
      --part;
      tail = tail.empty() ? *part : *part / tail;
      if (const auto longer = byName.find(tail.string()); longer != byName.end()) found = longer;
    }
    if (found == byName.end()) {
      throw InputError(
          fmt::format("It has no row for {}. Add one, or remove that sample.", file.filename().string()));
    }
    labels.push_back(found->second);
  }
  return labels;
}

// Whether the numbers in the first column are the files' names, as "7" is for 7.png.
bool numbersNameFiles(const std::vector<TableRow>& rows, const std::vector<fs::path>& files) {
  std::set<std::string> unclaimed;
  for (const TableRow& row : rows) unclaimed.insert(row.cells.front());
  return std::ranges::all_of(files,
                             [&](const fs::path& file) { return unclaimed.erase(file.stem().string()) > 0; });
}

struct LabelTable {
  std::vector<std::string> headings;
  std::vector<TableRow> rows;
};

LabelTable readLabelTable(const ByteSource& bytes) {
  TableReader reader(bytes);
  LabelTable table;
  while (auto row = reader.next()) {
    const bool isHeaded =
        table.headings.size() >= row->cells.size() && std::ranges::any_of(table.headings, isLabelHeading);
    if (table.rows.empty() && !isHeaded && std::ranges::none_of(row->cells, NumberReader::isNumber)) {
      table.headings = row->cells;
    } else {
      table.rows.push_back(std::move(*row));
    }
  }
  if (table.rows.empty())
    throw InputError("It holds no class numbers. Write one for each sample, counting from 0.");
  return table;
}

std::vector<int64_t> textLabels(const ByteSource& bytes, const std::vector<fs::path>& sampleFiles) {
  const auto [headings, rows] = readLabelTable(bytes);
  std::vector<int64_t> labels;
  const size_t width = rows.front().cells.size();
  const size_t headed = std::ranges::find_if(headings, isLabelHeading) - headings.begin();
  const size_t column = headed < headings.size() && headings.size() >= width ? headed : width - 1;
  const bool named = column > 0 && !NumberReader::isNumber(rows.front().cells.front());
  // With more rows than files, the numbers may count the samples within the files.
  const bool numbered =
      column > 0 && rows.size() == sampleFiles.size() && numbersNameFiles(rows, sampleFiles);
  if ((named || numbered) && sampleFiles.size() > 1) return labelsByName(rows, column, sampleFiles);
  if (rows.size() == 1 && !named && headings.empty()) {
    for (size_t i = 0; i < width; ++i) labels.push_back(labelAt(rows.front(), i));
    return labels;
  }
  if (width > 1 && !named && headed == headings.size()) {
    throw InputError(
        fmt::format("Line {} has {} numbers. Write one on each line, or head their column \"label\".",
                    rows.front().line, width));
  }
  for (const TableRow& row : rows) {
    if (width == 1 && row.cells.size() > 1) {
      throw InputError(
          fmt::format("Line {} has more than one value. Write one class number on each line.", row.line));
    }
    labels.push_back(labelAt(row, column));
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

std::vector<int64_t> readLabels(const fs::path& path, const std::vector<fs::path>& sampleFiles) {
  const ByteSource bytes = fileBytes(path);
  const std::string start = bytes.text(0, 8);
  const bool isNumpy =
      start.starts_with(kNpyMagic) || start.starts_with("PK\x03\x04") || path.extension() == ".npy";
  return isNumpy ? numpyLabels(path) : textLabels(bytes, sampleFiles);
}

}  // namespace quantscope

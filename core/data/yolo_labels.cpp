#include <cmath>

#include "core/base/parse.h"
#include "core/data/box_labels.h"
#include "core/data/data_set.h"
#include "core/data/text_table.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr double kYoloMargin = 0.01;  // that Ultralytics allows a coordinate beyond 0 to 1

bool isStoredFile(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

// As Ultralytics finds it: the last "images" in the picture's path becomes "labels".
fs::path labelFileBeside(const fs::path& picture) {
  std::string path = fs::absolute(picture).lexically_normal().replace_extension(".txt").string();
  const size_t at = lowercase(path).rfind("/images/");
  if (at == std::string::npos) return path;
  const std::string other = std::string(path).replace(at + 1, 6, path[at + 1] == 'I' ? "Labels" : "labels");
  return isStoredFile(other) || !isStoredFile(path) ? other : path;
}

// Under as many of the picture's own folders as are there.
fs::path labelFileIn(const fs::path& folder, const fs::path& picture) {
  const fs::path whole = fs::absolute(picture).lexically_normal().replace_extension(".txt");
  fs::path found = folder / whole.filename();
  fs::path tail = whole.filename();
  for (fs::path above = whole.parent_path(); above.has_filename(); above = above.parent_path()) {
    tail = above.filename() / tail;
    if (isStoredFile(folder / tail)) found = folder / tail;
  }
  return found;
}

// A folder of labels lies up to two folders below the file that names its classes.
DataSetClasses classesAround(const fs::path& folder, LabelFile& read) {
  fs::path above = (fs::absolute(folder) / "").lexically_normal().parent_path();
  for (int level = 0; level < 3; ++level, above = above.parent_path()) {
    for (const char* name : {"data.yaml", "dataset.yaml", "classes.txt", "obj.names"}) {
      const fs::path file = above / name;
      if (!isStoredFile(file)) continue;
      read.files.push_back(file);
      read.notes.push_back(fmt::format("The labels' classes are named by {}.", file.string()));
      return reading("labels", file, [&] {
        if (isDataSet(file)) return readDataSetClasses(file);
        DataSetClasses classes;
        const std::string text = readText(file);
        for (const std::string_view line : split(text, "\n")) {
          if (!trimmed(line).empty()) classes.names.emplace(std::ssize(classes.names), trimmed(line));
        }
        return classes;
      });
    }
  }
  return {};
}

// Spaces set the numbers apart, so a comma is a decimal mark unless there are none.
Numbers numbersOnLine(std::string_view line, int64_t number) {
  const bool hasSpaces = line.find_first_of(" \t") != std::string_view::npos;
  Numbers numbers;
  for (std::string_view word : split(line, hasSpaces ? " \t" : ",;")) {
    if (word.ends_with(',')) word.remove_suffix(1);
    if (word.empty()) continue;
    std::string digits(word);
    std::ranges::replace(digits, ',', '.');
    numbers.push_back(parseNumber<double>(digits).value_or(NAN));
    if (!std::isfinite(numbers.back()))
      throw InputError(fmt::format("Line {} holds \"{}\", which is no number.", number, word.substr(0, 40)));
  }
  return numbers;
}

// Of a centre and a size, perhaps with keypoints behind them, or of a polygon.
std::array<float, 4> cornersOnLine(std::span<const double> values, bool hasKeypoints, int64_t line) {
  if (hasKeypoints && values.size() > 4) values = values.first(4);
  if (values.size() < 4 || values.size() % 2 != 0) {
    throw InputError(fmt::format(
        "Line {} has {}. Write a class and a box's centre, width and height, or a class and a polygon.", line,
        counted(std::ssize(values) + 1, "number")));
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const bool isSize = values.size() == 4 && i >= 2;
    if (values[i] >= (isSize ? 0 : -kYoloMargin) && values[i] <= 1 + kYoloMargin) continue;
    throw InputError(fmt::format("Line {} holds {}. Coordinates are shares of the picture, from 0 to 1.",
                                 line, values[i]));
  }
  std::array<double, 4> box{1, 1, 0, 0};
  for (size_t i = 0; i < values.size(); ++i) {
    box.at(i % 2) = std::min(box.at(i % 2), values[i]);
    box.at(2 + i % 2) = std::max(box.at(2 + i % 2), values[i]);
  }
  if (values.size() == 4)
    box = {values[0] - values[2] / 2, values[1] - values[3] / 2, values[0] + values[2] / 2,
           values[1] + values[3] / 2};
  std::array<float, 4> corners{};
  std::ranges::copy(box, corners.begin());
  return corners;
}

class YoloReader {
 public:
  YoloReader(const DataSetClasses& classes, const Model& model, std::vector<std::string>& notes)
      : classes_(classes), ofModel_(model), numbers_(matchClasses(classes.names, ofModel_, notes)) {
    classes_.hasKeypoints = classes_.hasKeypoints || model.metadata.contains("kpt_shape");
    if (numbers_.empty()) {
      notes.push_back(fmt::format("{} no classes, so the labels' numbers were taken as the model's.",
                                  classes.names.empty() ? "The labels name" : "The model names"));
    }
  }

  LabelledBoxes read(const fs::path& file) const {
    LabelledBoxes boxes;
    const std::string text = readText(file);
    int64_t number = 0;
    for (const std::string_view line : split(text, "\n")) {
      ++number;
      const Numbers values = numbersOnLine(trimmed(line.substr(0, line.find('#'))), number);
      if (values.empty()) continue;
      const LabelledBox box{cornersOnLine(std::span(values).subspan(1), classes_.hasKeypoints, number),
                            classOf(values.front(), number)};
      if (std::ranges::count(boxes, box) == 0) boxes.push_back(box);  // Ultralytics drops repeated rows too
    }
    return boxes;
  }

 private:
  int64_t classOf(double value, int64_t line) const {
    if (value < 0 || value > INT32_MAX || value != std::floor(value))
      throw InputError(fmt::format("Line {} starts with {}, which is no class number.", line, value));
    const auto number = static_cast<int64_t>(value);
    const bool isNamed = !classes_.names.empty();
    const int64_t count = isNamed ? std::ssize(classes_.names) : ofModel_.count();
    if (isNamed ? !classes_.names.contains(number) : count > 0 && number >= count) {
      throw InputError(fmt::format("Line {} has the class {}, and the {} names only {}, from 0.", line,
                                   number, isNamed ? "data set" : "model", count));
    }
    return numbers_.empty() ? number : numbers_.at(number);
  }

  DataSetClasses classes_;
  ClassNames ofModel_;
  std::map<int64_t, int64_t> numbers_;
};

}  // namespace

LabelFile readYoloLabels(const fs::path& path, Files pictures, const Model& model) {
  LabelFile all;
  const YoloReader reader(isDataSet(path) ? readDataSetClasses(path) : classesAround(path, all), model,
                          all.notes);
  const auto fileOf = [&](const fs::path& picture) {
    return isDataSet(path) ? labelFileBeside(picture) : labelFileIn(path, picture);
  };
  size_t missing = 0;
  for (const fs::path& picture : pictures) {
    const fs::path file = fileOf(picture);
    const bool isThere = isStoredFile(file);
    all.labels.emplace_back(isThere ? reading("labels", file, [&] { return reader.read(file); })
                                    : LabelledBoxes());
    if (isThere) all.files.push_back(file);
    missing += !isThere;
  }
  if (missing == pictures.size()) {
    throw InputError(fmt::format("No picture has a label file. That of {} would be {}.",
                                 pictures.front().filename().string(), fileOf(pictures.front()).string()));
  }
  if (std::ranges::count(all.labels, Label(LabelledBoxes())) == std::ssize(all.labels))
    throw InputError("It has no box for any of the pictures.");
  if (missing > 0) {
    all.notes.push_back(fmt::format("Pictures without a label file were taken to show no object: {} of {}.",
                                    missing, pictures.size()));
  }
  return all;
}

}  // namespace quantscope

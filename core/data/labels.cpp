#include "core/data/labels.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/error.h"
#include "core/base/parse.h"
#include "core/data/box_labels.h"
#include "core/data/data_set.h"
#include "core/data/input_roles.h"
#include "core/data/label_fit.h"
#include "core/data/label_list.h"
#include "core/data/npy.h"
#include "core/formats/convert.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

bool isClass(double value) {
  return value >= 0 && value <= INT32_MAX && value == std::floor(value);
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

Labels namedLabels(const Array& array, const ClassNames& names) {
  std::vector<std::string> texts(elementCount(array.shape));
  for (int64_t i = 0; i < std::ssize(texts); ++i) texts[i] = array.string(i);
  Labels labels = labelsInCells(texts, names);
  if (labels.size() == texts.size()) return labels;
  if (names.count() == 0 && std::ranges::any_of(texts, isSentence)) return {texts.begin(), texts.end()};
  throw InputError(fmt::format("It holds \"{}\", which is neither a class number nor a name in config.json.",
                               texts[labels.size()]));
}

// A label for each index along the first axis, unless there is only one axis to speak of.
Labels numpyLabels(const fs::path& path, const Model& model) {
  const Array array = labelArray(readNumpy(path, {}));
  checkSampleFits(sizeof(Label) * static_cast<double>(elementCount(array.shape)));
  if (array.type == ElementType::String) return namedLabels(array, ClassNames(model));
  Tensor stored(array.type, array.shape);
  array.values.read(0, stored.fill<char>());
  const Tensor wide = convert(stored, ElementType::Float64);
  const auto values = wide.values<double>();
  if (values.empty()) return {};
  int64_t width = array.shape.empty() ? 1 : stored.size() / array.shape.front();
  const bool areClasses = std::ranges::all_of(values, isClass);
  const auto& fed = model.inputs.empty() ? std::nullopt : model.inputs.front().shape;
  const bool isRowOfClasses = width == stored.size() || (fed && !fed->empty() && fed->front() == width);
  const bool scoresPositions = std::ranges::any_of(
      model.outputs, [](const Port& output) { return output.shape && output.shape->size() == 3; });
  if (areClasses && isRowOfClasses && array.shape.size() == 2 && !givesNumbers(model, width) &&
      !scoresPositions)
    width = 1;
  Labels labels;
  for (size_t at = 0; at < values.size(); at += width) {
    const auto row = values.subspan(at, width);
    labels.push_back(width == 1 && areClasses ? Label(static_cast<int64_t>(row.front()))
                                              : Numbers(row.begin(), row.end()));
  }
  return labels;
}

// Of "cat;dog", "3 7" or "['cat', 'dog']". Names may hold spaces, so those count only for want of other
// marks.
std::vector<std::string> itemsIn(std::string_view cell, const ClassNames& names) {
  if (cell.starts_with('[') && cell.ends_with(']')) cell = cell.substr(1, cell.size() - 2);
  const bool isMarked = cell.find_first_of(";|,") != std::string_view::npos;
  std::vector<std::string> items;
  for (std::string_view item : split(cell, names.find(cell) ? "" : isMarked ? ";|," : " ")) {
    item = trimmed(item);
    if (item.size() > 1 && (item.front() == '\'' || item.front() == '"'))
      item = item.substr(1, item.size() - 2);
    if (!item.empty()) items.emplace_back(item);
  }
  return items;
}

// Rows of numbers that all have one length are flags or measurements rather than sets.
Labels listsInCells(std::span<const std::string> cells, const ClassNames& names) {
  std::vector<std::vector<std::string>> lists;
  std::vector<std::string> items;
  for (const std::string& cell : cells)
    std::ranges::copy(lists.emplace_back(itemsIn(cell, names)), std::back_inserter(items));
  const Classes classes = classesOf(items, names);
  const bool areEven =
      std::ranges::all_of(lists, [&](const auto& list) { return list.size() == lists.front().size(); });
  const bool areNumbers =
      std::ranges::all_of(items,
                          [](const std::string& item) { return NumberReader::valueOf(item).has_value(); }) &&
      (areEven || std::ranges::count(classes, std::optional<int64_t>()) > 0);
  Labels labels;
  auto next = classes.begin();
  for (const std::vector<std::string>& list : lists) {
    Numbers numbers;
    ClassList own;
    for (const std::string& item : list) {
      if (!areNumbers && !*next) return labels;
      numbers.push_back(NumberReader::valueOf(item).value_or(0));
      own.push_back(next++->value_or(0));
    }
    labels.push_back(areNumbers ? Label(numbers) : own);
  }
  return labels;
}

// One picture's file stands for the folder that it lies in.
bool isYoloFile(const fs::path& path, Files pictures) {
  return path.extension() == ".txt" && std::ranges::any_of(pictures, [&](const fs::path& picture) {
           return picture.stem() == path.stem() && isPictureFile(picture);
         });
}

LabelFile readLabelFile(const fs::path& path, Files sampleFiles, const Model& model) {
  std::error_code ignored;
  const bool isYolo = isDataSet(path) || fs::is_directory(path, ignored);
  const bool isCoco = isNamed(path.extension().string(), ".json");
  if (isYolo || isCoco || (isYoloFile(path, sampleFiles) && mayDetect(model))) {
    const std::string taken = isCoco ? "JSON is read as COCO's boxes" : "It is read as YOLO's boxes";
    if (!isPictureFile(sampleFiles.front())) throw InputError(taken + ", and the samples are no pictures.");
    if (!mayDetect(model)) throw InputError(taken + ", and no output of the model can hold boxes.");
    if (isCoco) return readCocoLabels(path, sampleFiles, model);
    return readYoloLabels(isYolo ? path : fs::absolute(path).parent_path(), sampleFiles, model);
  }
  const ByteSource bytes = fileBytes(path);
  const std::string start = bytes.text(0, 8);
  if (start.starts_with(kNpyMagic) || start.starts_with("PK\x03\x04") || path.extension() == ".npy")
    return {.labels = numpyLabels(path, model)};
  if (auto texts = readTranscripts(path, sampleFiles, ClassNames(model))) return *texts;
  return readLabelList(bytes, sampleFiles, model);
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

Labels labelsInCells(std::span<const std::string> cells, const ClassNames& names) {
  const Classes classes = classesOf(cells, names);
  const bool areClasses = std::ranges::count(classes, std::optional<int64_t>()) == 0;
  // Among several named classes, "3,7" is two of them and no decimal.
  const auto listsClasses = [&](const std::string& cell) {
    return std::ranges::all_of(split(cell, ","), [&](std::string_view item) {
      return parseNumber<uint64_t>(trimmed(item)).value_or(UINT64_MAX) < static_cast<uint64_t>(names.count());
    });
  };
  if (!areClasses && names.count() > 2 && std::ranges::all_of(cells, listsClasses))
    return listsInCells(cells, names);
  Labels labels;
  for (size_t i = 0; i < cells.size(); ++i) {
    const std::optional<double> number = NumberReader::valueOf(cells[i]);
    if (!classes[i] && !number) break;
    labels.push_back(areClasses || !number ? Label(*classes[i]) : Numbers{*number});
  }
  const auto isList = [&](const std::string& cell) {
    return cell.starts_with('[') || (!NumberReader::isNumber(cell) && itemsIn(cell, names).size() > 1);
  };
  if (labels.size() == cells.size() || std::ranges::none_of(cells, isList)) return labels;
  return listsInCells(cells, names);
}

Labels usableLabels(std::span<const std::string> cells, std::span<const int64_t> lines,
                    const ClassNames& names, std::vector<std::string>& notes) {
  Labels labels = labelsInCells(cells, names);
  if (labels.size() == cells.size()) return labels;
  notes.push_back(fmt::format(
      "The labels were not used: \"{}\" on line {} is neither a number nor a name in config.json.",
      cells[labels.size()], lines[labels.size()]));
  return {};
}

LabelFile readLabels(const fs::path& path, Files sampleFiles, const Model& model) {
  LabelFile file = readLabelFile(path, sampleFiles, model);
  file.path = path;
  if (const std::optional<Misfit> misfit = fitLabels(file.labels, model); misfit && misfit->isCertain) {
    throw InputError(fmt::format("{} {}: the labels {}", file.lines.empty() ? "Row" : "Line",
                                 file.lines.empty() ? misfit->label + 1 : file.lines[misfit->label],
                                 misfit->cause));
  }
  return file;
}

}  // namespace quantscope

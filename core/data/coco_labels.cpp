#include <cmath>

#include "core/data/box_labels.h"
#include "core/data/named_files.h"
#include "core/data/picture.h"

namespace quantscope {
namespace {

// A file of one line is common, so an entry is named by its id too.
[[noreturn]] void refuseEntry(const JsonValue& entry, std::string_view what, const std::string& cause) {
  throw InputError(fmt::format("Line {}: the {}{} {}.", entry.line, what,
                               entry["id"] ? " with the id " + entry["id"].text : "", cause));
}

const std::vector<JsonValue>& cocoList(const JsonValue& root, std::string_view name) {
  if (root[name].kind == JsonValue::Kind::List) return root[name].children;
  throw InputError(fmt::format(
      R"(It has no list "{}". COCO's JSON is an object with "images", "annotations" and "categories".)",
      name));
}

// A model that names no classes either counts the categories from 0, and then has an axis of their number,
// or gives their ids.
std::map<int64_t, int64_t> numberCategories(const NumberNames& categories, const Model& model,
                                            std::vector<std::string>& notes) {
  const int64_t count = std::ssize(categories);
  const bool countsThem = std::ranges::any_of(model.outputs, [&](const Port& output) {
    return output.shape && output.shape->size() == 3 &&
           std::any_of(output.shape->begin() + 1, output.shape->end(), [&](int64_t size) {
             return size == count + 4 || size == count + 5 || (size == count && size != 4);
           });
  });
  std::map<int64_t, int64_t> numbers;
  for (const auto& [id, name] : categories) numbers.emplace(id, countsThem ? std::ssize(numbers) : id);
  notes.push_back(
      fmt::format("The model names no classes, so its numbers were taken as {}.",
                  countsThem ? "the categories in the order of their ids" : "the categories' ids"));
  return numbers;
}

std::map<int64_t, int64_t> readCategories(const JsonValue& root, const Model& model,
                                          std::vector<std::string>& notes) {
  NumberNames names;
  for (const JsonValue& category : cocoList(root, "categories")) {
    const std::optional<int64_t> id = category["id"].integer();
    if (!id || !category["name"]) refuseEntry(category, "category", R"(needs a whole "id" and a "name")");
    if (!names.emplace(*id, category["name"].text).second) refuseEntry(category, "category", "comes twice");
  }
  const std::map<int64_t, int64_t> matched = matchClasses(names, ClassNames(model), notes);
  return matched.empty() ? numberCategories(names, model, notes) : matched;
}

// That the boxes are measured in. The file may be a smaller copy.
std::array<double, 2> annotatedSize(const JsonValue& image, const std::filesystem::path& file) {
  const ImageSize own = reading("samples", file, [&] { return readPictureSize(file); });
  const double width = image["width"].number().value_or(own.width);
  const double height = image["height"].number().value_or(own.height);
  // Each side of a copy is rounded to a pixel.
  if (width <= 0 || height <= 0 || std::abs(width * own.height - height * own.width) > width + height) {
    refuseEntry(image, "image",
                fmt::format("is {}×{}, and {} is {}×{} when upright", width, height, file.filename().string(),
                            own.width, own.height));
  }
  return {width, height};
}

std::array<double, 4> readBbox(const JsonValue& annotation) {
  const std::vector<JsonValue>& values = annotation["bbox"].children;
  if (values.size() != 4 ||
      !std::ranges::all_of(values, [](const JsonValue& x) { return x.number().has_value(); }))
    refuseEntry(annotation, "annotation", "needs a \"bbox\" of four numbers: left, top, width and height");
  const std::array box{*values[0].number(), *values[1].number(), *values[2].number(), *values[3].number()};
  if (box[2] < 0 || box[3] < 0) refuseEntry(annotation, "annotation", "has a negative width or height");
  return box;
}

}  // namespace

LabelFile readCocoLabels(const std::filesystem::path& path, Files pictures, const Model& model) {
  const ByteSource bytes = fileBytes(path);
  checkSampleFits(16 * static_cast<double>(bytes.size));
  const JsonValue root = parseEditedJson(bytes.text(0, bytes.size));
  const std::vector<JsonValue>& images = cocoList(root, "images");
  const std::vector<JsonValue>& annotations = cocoList(root, "annotations");
  LabelFile file{.labels = Labels(pictures.size(), LabelledBoxes())};
  const std::map<int64_t, int64_t> classes = readCategories(root, model, file.notes);

  NamedFiles named;
  std::map<std::string, std::optional<size_t>> pictureOf;  // by id, which some tools write as a text
  for (size_t row = 0; row < images.size(); ++row) {
    if (!images[row]["id"] || !images[row]["file_name"])
      refuseEntry(images[row], "image", R"(needs an "id" and a "file_name")");
    if (!pictureOf.emplace(images[row]["id"].text, std::nullopt).second)
      refuseEntry(images[row], "image", "comes twice");
    named.add(images[row]["file_name"].text, row);
  }
  std::vector<std::array<double, 2>> sizes;
  for (const size_t row :
       named.rowsOf(pictures, [&](size_t at) { return images[at].line; }, std::equal_to())) {
    pictureOf[images[row]["id"].text] = sizes.size();
    sizes.push_back(annotatedSize(images[row], pictures[sizes.size()]));
  }

  double farthest = 0;
  for (const JsonValue& annotation : annotations) {
    const auto picture = pictureOf.find(annotation["image_id"].text);
    const auto label = classes.find(annotation["category_id"].integer().value_or(INT64_MIN));
    if (picture == pictureOf.end()) refuseEntry(annotation, "annotation", "has an \"image_id\" of no image");
    if (label == classes.end()) refuseEntry(annotation, "annotation", "has a \"category_id\" of no category");
    const auto [x, y, width, height] = readBbox(annotation);
    if (!picture->second) continue;
    const auto [across, down] = sizes[*picture->second];
    if (x > across || y > down || x + width < 0 || y + height < 0)
      refuseEntry(annotation, "annotation", fmt::format("lies outside its picture of {}×{}", across, down));
    farthest = std::max({farthest, width, height});
    const auto share = [](double part, double whole) { return static_cast<float>(part / whole); };
    std::get<LabelledBoxes>(file.labels[*picture->second])
        .push_back({{share(x, across), share(y, down), share(x + width, across), share(y + height, down)},
                    label->second,
                    annotation["iscrowd"].integer() == 1 || annotation["iscrowd"].flag(false)});
  }
  if (farthest == 0) throw InputError("It has no box for any of the pictures.");
  if (farthest <= 1)
    throw InputError("No box is larger than one pixel. COCO's boxes are in pixels, not shares.");
  return file;
}

}  // namespace quantscope

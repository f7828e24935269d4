#include "core/base/cache.h"
#include "core/data/input_roles.h"
#include "core/data/picture.h"
#include "core/data/pictures.h"
#include "core/model/model_folder.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr size_t kArraysKeptOpen = 8;

// An array of bytes, read as pictures.
struct PictureArray {
  Array array;
  int64_t count = 1;
  Shape stored;  // of one picture, with an axis for its channels
  bool hasChannelsFirst = false;

  Tensor read(int64_t index) const {
    if (index >= count) throw InputError("The file has changed since it was opened. Open the samples again.");
    Tensor bands(ElementType::UInt8, stored);
    array.values.read(index * bands.byteSize(), bands.fill<char>());
    return hasChannelsFirst ? transpose(bands, {1, 2, 0}) : bands;
  }
};

std::optional<PictureArray> picturesIn(const fs::path& file, const ReadRequest& request) {
  const std::vector<Port> data = dataInputs(request.inputs);
  const std::vector<NamedArray> arrays = readNumpy(file, request).arrays;
  const auto found =
      arrays.size() == 1 ? arrays.begin() : std::ranges::find(arrays, data.front().name, &NamedArray::name);
  if (found == arrays.end()) return std::nullopt;
  PictureArray pictures{found->open()};
  Shape shape = pictures.array.shape;
  if (pictures.array.type != ElementType::UInt8 || elementCount(shape) == 0) return std::nullopt;
  if (shape.size() == 3) {
    const bool isOne =
        isChannelCount(shape.back()) || (shape.front() == 3 && requireImageLayout(data).channels == 3);
    shape.insert(isOne ? shape.begin() : shape.end(), 1);
  }
  if (shape.size() != 4 || !(isChannelCount(shape[1]) || isChannelCount(shape[3]))) return std::nullopt;
  pictures.count = shape.front();
  pictures.stored = {shape.begin() + 1, shape.end()};
  pictures.hasChannelsFirst = !isChannelCount(shape[3]);
  checkSampleFits(static_cast<double>(elementCount(pictures.stored)));
  return pictures;
}

Source sourceOf(const Pictures& pictures, const ReadRequest& request) {
  const ImageRecipe recipe = imageRecipe(request);
  Source source = (recipe.processor ? byProcessor : byRecipe)(pictures, recipe, request);
  // config.json may choose the processor's class.
  for (const fs::path& file : {recipe.file, companionFile(request.model, "config.json")}) {
    if (!recipe.file.empty() && !file.empty()) source.companions.push_back(file);
  }
  return source;
}

}  // namespace

bool holdsPictures(const fs::path& file, const ReadRequest& request) {
  return imageLayoutOf(request.inputs) && isFloat(dataInputs(request.inputs).front().type) &&
         picturesIn(file, request) && !imageRecipe(request).origin.empty();
}

Source imageSource(Files files, const ReadRequest& request) {
  Pictures pictures{{files.begin(), files.end()}};
  for (size_t file = 0; file < files.size(); ++file) pictures.parts.push_back({file});
  pictures.read = [paths = pictures.files](const Part& part) { return readPicture(paths[part.file]); };
  return sourceOf(pictures, request);
}

Source pictureArraySource(Files files, const ReadRequest& request) {
  Pictures pictures{.files = {files.begin(), files.end()}, .areArrays = true};
  const auto arrayIn = [paths = pictures.files, plain = ReadRequest{request.inputs},
                        open = std::make_shared<Cache<PictureArray>>(Priority::Low, kArraysKeptOpen)](
                           size_t file) {
    return open->get(file, [&] {
      if (auto found = picturesIn(paths[file], plain)) return *found;
      throw InputError("Other files of the folder hold pictures as bytes, and it does not. Save them alike.");
    });
  };
  for (size_t file = 0; file < files.size(); ++file) {
    request.progress.throwIfStopped();
    const int64_t count = reading("samples", files[file], [&] { return arrayIn(file)->count; });
    for (int64_t index = 0; index < count; ++index)
      pictures.parts.push_back({.file = file, .index = count > 1 ? std::optional(index) : std::nullopt});
  }
  pictures.read = [arrayIn](const Part& part) { return arrayIn(part.file)->read(part.index.value_or(0)); };
  return sourceOf(pictures, request);
}

}  // namespace quantscope

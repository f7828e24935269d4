#include <fmt/ranges.h>

#include "core/base/atomic_file.h"
#include "core/base/descriptor.h"
#include "core/data/input_roles.h"
#include "core/data/pictures.h"
#include "core/data/thumbnails.h"
#include "core/model/model_folder.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

// What the user's settings and the model's input ask for, whatever the processor would do.
std::string overridesOf(const ReadRequest& request) {
  const ImageSettings& given = request.settings.images;
  const auto pair = [](const std::optional<ImageSize>& size) {
    return size ? fmt::format("[{}, {}]", size->width, size->height) : "null";
  };
  const auto layout = imageLayoutOf(request.inputs);
  const bool isFixed = layout && layout->width > 0 && layout->height > 0;
  return fmt::format(
      R"("resize": {}, "crop": {}, "mean": [{}], "std": [{}], "bgr": {}, "filter": "{}", "fixed": {})",
      pair(given.resize), pair(given.crop), fmt::join(given.mean, ","), fmt::join(given.deviation, ","),
      given.bgr, given.interpolation ? spelled(*given.interpolation) : "",
      isFixed ? fmt::format("[{}, {}]", layout->width, layout->height) : "null");
}

std::shared_ptr<const Preprocessed> process(const Pictures& pictures, const std::vector<size_t>& wanted,
                                            const std::string& members, Fingerprint key,
                                            const Progress& progress) {
  for (const size_t index : wanted) {
    const Part& part = pictures.parts[index];
    key = fingerprint(key, versionOf(pictures.files[part.file]), part.index.value_or(0));
  }
  const auto request = [&](const fs::path& folder) {
    AtomicFile bytes(folder / "pictures.bin");
    std::vector<std::string> entries;  // a path, or the shape of the next bytes
    for (const size_t index : wanted) {
      progress.throwIfStopped();
      const Part& part = pictures.parts[index];
      const fs::path& file = pictures.files[part.file];
      if (!pictures.areArrays) {
        entries.push_back(asJson(fs::absolute(file).string()));
        continue;
      }
      const Tensor bands = reading("samples", file, [&] { return pictures.read(part); });
      bytes.write(bands.bytes());
      entries.push_back(fmt::format("[{}]", fmt::join(bands.shape(), ",")));
    }
    bytes.commit();
    return fmt::format(R"({{"task": "pictures", {}, "pictures": [{}]}})", members, fmt::join(entries, ","));
  };
  return preprocess({"Processing images", key, request}, progress);
}

Thumbnail thumbnailOf(const Array& pixels) {
  Shape shape = pixels.shape;
  shape.insert(shape.begin(), 1);
  Tensor values(pixels.type, shape);
  pixels.values.read(0, values.fill<char>());
  return {pictureAmong({{"", values}})};
}

// Each array goes to the input of its name, and the pixels to a lone input of any name.
SampleFile processedSample(const Preprocessed& made, size_t index, const std::vector<Port>& inputs) {
  const Array pixels = made.array(index, "=pixels").value();
  const std::vector<Port> data = dataInputs(inputs);
  SampleFile file{.notes = made.notes, .thumbnail = [pixels] { return thumbnailOf(pixels); }};
  for (const Port& input : inputs) {
    if (const auto array = made.array(index, input.name)) {
      file.arrays.push_back(sampleFor(input, *array));
    } else if (data.size() == 1 && input.name == data.front().name) {
      file.arrays.push_back(sampleFor(input, pixels));
    }
  }
  if (file.arrays.empty()) file.arrays.push_back(namedArray("pixel_values", pixels));
  if (pixels.shape.size() != 3) return file;
  // The library's detectors take their boxes to be shares of the whole picture.
  const auto fact = [&](const char* name) { return static_cast<int>(made.samples[index].at(name)); };
  const ImageSize original{fact("=width"), fact("=height")};
  const ImageSize fed{static_cast<int>(pixels.shape[2]), static_cast<int>(pixels.shape[1])};
  file.frame = {original, fed, static_cast<double>(fed.width) / original.width,
                static_cast<double>(fed.height) / original.height};
  return file;
}

}  // namespace

Source byProcessor(const Pictures& pictures, const ImageRecipe& recipe, const ReadRequest& request) {
  const std::string members = recipe.processor->requestMembers() + ", " + overridesOf(request);
  const Fingerprint key =
      fingerprint(members, versionOf(recipe.file), versionOf(companionFile(request.model, "config.json")));
  Source source{Holds::OneSample, pictures.parts};
  source.open = [=, inputs = request.inputs, origin = recipe.origin](
                    const std::vector<size_t>& wanted, const Progress& progress) -> Source::Reader {
    return [=, made = process(pictures, wanted, members, key, progress)](size_t part, const Progress&) {
      SampleFile file =
          processedSample(*made, std::ranges::lower_bound(wanted, part) - wanted.begin(), inputs);
      file.preprocessing = fmt::format("{}; from {}", made->summary, origin);
      return file;
    };
  };
  return source;
}

}  // namespace quantscope

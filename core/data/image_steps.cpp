#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/base/text.h"
#include "core/data/image_geometry.h"
#include "core/data/input_roles.h"
#include "core/data/pictures.h"
#include "core/formats/convert.h"

namespace quantscope {
namespace {

// In the order that the model takes. Grey is ITU-R BT.601 luma, as in Pillow and OpenCV.
std::array<double, 4> channelsOf(const float* rgba, const ImageLayout& layout, bool bgr) {
  if (layout.channels == 1) return {(299.0 * rgba[0] + 587.0 * rgba[1] + 114.0 * rgba[2]) / 1000};
  return {rgba[bgr ? 2 : 0], rgba[1], rgba[bgr ? 0 : 2], rgba[3]};
}

std::array<double, 4> forEachChannel(const std::vector<float>& given, double fallback, int64_t channels,
                                     std::string_view what) {
  if (given.size() > 1 && std::ssize(given) != channels) {
    throw InputError(fmt::format(
        "The {} has {} values, and the model wants images of {}. Give one value, or one for each channel.",
        what, given.size(), counted(channels, "channel")));
  }
  std::array<double, 4> values{};
  values.fill(given.empty() ? fallback : given.front());
  std::ranges::copy(given, values.begin());
  return values;
}

// A channel's value becomes (value - mean) / deviation.
struct Normalization {
  std::array<double, 4> mean;
  std::array<double, 4> deviation;
};

Normalization normalizationFor(ElementType type, const ImageSettings& settings, int64_t channels) {
  if (!isFloat(type)) {
    const float middle = type == ElementType::Int8 ? 128.0f / 255 : 0;
    return {forEachChannel({}, middle, channels, ""), forEachChannel({}, 1.0 / 255, channels, "")};
  }
  const Normalization result{forEachChannel(settings.mean, 0, channels, "mean"),
                             forEachChannel(settings.deviation, 1, channels, "deviation")};
  if (std::ranges::count(result.deviation, 0.0) > 0)
    throw InputError("The deviation divides each pixel, so it cannot be 0.");
  if (std::ranges::max(result.mean) > 1) {
    throw InputError(
        "Pixels are scaled to 0..1, and the mean is over 1. Divide the mean and the deviation by 255.");
  }
  return result;
}

Tensor pixelsOf(const Tensor& rgba, const ImageLayout& layout, const Normalization& normalization, bool bgr) {
  using enum ImageLayout::Order;
  const int64_t height = rgba.shape()[0];
  const int64_t width = rgba.shape()[1];
  const int64_t channels = layout.channels;
  Shape shape{height, width};
  if (layout.order == ChannelsFirst) shape = {channels, height, width};
  if (layout.order == ChannelsLast) shape = {height, width, channels};
  if (layout.order == Flat) shape = {height * width};
  const int64_t pixelStride = layout.order == ChannelsLast ? channels : 1;
  const int64_t channelStride = layout.order == ChannelsLast ? 1 : height * width;

  Tensor tensor(ElementType::Float32, shape);
  const std::span<float> values = tensor.fill<float>();
  const float* pixels = rgba.floats().data();
  for (int64_t at = 0; at < height * width; ++at) {
    const auto pixel = channelsOf(pixels + 4 * at, layout, bgr);
    for (int64_t c = 0; c < channels; ++c) {
      values[at * pixelStride + c * channelStride] =
          static_cast<float>((pixel[c] - normalization.mean[c]) / normalization.deviation[c]);
    }
  }
  return tensor;
}

Tensor pictureOf(const Tensor& rgba, const ImageLayout& layout) {
  Tensor picture(ElementType::Float32, {rgba.shape()[0], rgba.shape()[1], 3});
  const std::span<float> values = picture.fill<float>();
  const float* pixels = rgba.floats().data();
  for (size_t at = 0; at < values.size(); ++at) {
    const auto pixel = channelsOf(pixels + at / 3 * 4, layout, false);
    values[at] = static_cast<float>(255 * pixel[layout.channels == 1 ? 0 : at % 3]);
  }
  return convert(picture, ElementType::UInt8);
}

std::vector<std::string> notesFor(const ImageRecipe& settings, const ImageLayout& layout, ElementType type) {
  std::vector<std::string> notes = settings.notes;
  const bool normalizes = !settings.mean.empty() || !settings.deviation.empty();
  if (!isFloat(type) && normalizes)
    notes.emplace_back("The model takes whole pixel values, so mean and deviation were not applied.");
  if (isFloat(type) && !normalizes)
    notes.emplace_back(
        "No mean or deviation is known for this model, so pixels were only scaled to 0..1. If it was trained "
        "with any, give --mean and --std, or --image-preset.");
  if (layout.height < 0 && layout.width < 0 && !settings.resize && !settings.crop) {
    notes.emplace_back("The model takes any size, so each image keeps its own.");
  }
  return notes;
}

std::vector<std::string> geometryOf(const ImageRecipe& recipe, const ImageLayout& layout) {
  constexpr std::array kFilters{"bilinear", "bicubic", "Lanczos", "bilinear without antialiasing"};
  constexpr std::array kFits{"to", "to fit within", "to cover"};
  const bool isFixed = layout.width > 0 || layout.height > 0;
  const bool isByShorter = recipe.resize && recipe.resize->height == 0;
  std::vector<std::string> steps;
  if (recipe.resize || (isFixed && !recipe.crop)) {
    steps.push_back(fmt::format("resized {} {}{} ({})", kFits.at(static_cast<size_t>(recipe.fit)),
                                recipe.resize ? spelled(*recipe.resize) : "the model's size",
                                isByShorter ? " on the shorter side" : "",
                                kFilters.at(static_cast<size_t>(recipe.filter))));
  }
  if (recipe.longestSide > 0) steps.push_back(fmt::format("at most {} on the longer", recipe.longestSide));
  if (recipe.crop || (isFixed && isByShorter)) {
    steps.push_back(fmt::format("{} to {}",
                                recipe.fit == ImageRecipe::Fit::Within ? "letterboxed" : "cropped",
                                recipe.crop ? spelled(*recipe.crop) : "the model's size"));
  }
  return steps;
}

std::string summaryOf(const ImageRecipe& recipe, const ImageLayout& layout, ElementType type) {
  std::vector<std::string> steps = geometryOf(recipe, layout);
  steps.emplace_back(layout.channels == 1 ? "grey" : recipe.bgr ? "BGR" : "RGB");
  steps.emplace_back(isFloat(type) ? "scaled to 0..1" : "whole values");
  for (const auto& [name, values] : {std::pair("mean", recipe.mean), {"deviation", recipe.deviation}}) {
    if (isFloat(type) && !values.empty())
      steps.push_back(fmt::format("{} {:g}", name, fmt::join(values, " ")));
  }
  if (recipe.origin.empty())
    return fmt::format("none is known, so images are only {}", fmt::join(steps, ", "));
  return fmt::format("{}; from {}", fmt::join(steps, ", "), recipe.origin);
}

}  // namespace

Source byRecipe(const Pictures& pictures, const ImageRecipe& recipe, const ReadRequest& request) {
  const ImageLayout layout = requireImageLayout(request.inputs);
  const Port input = dataInputs(request.inputs).front();
  const Normalization normalization = normalizationFor(input.type, recipe, layout.channels);
  const std::string summary = summaryOf(recipe, layout, input.type);
  Source source{Holds::OneSample, pictures.parts};
  source.notes = notesFor(recipe, layout, input.type);
  source.open = [=](const std::vector<size_t>&, const Progress&) -> Source::Reader {
    return [=](size_t part, const Progress&) {
      const Tensor bands = pictures.read(pictures.parts[part]);
      const PictureFrame frame =
          frameFor({static_cast<int>(bands.shape()[1]), static_cast<int>(bands.shape()[0])}, recipe, layout);
      const Tensor rgba = framedPicture(bands, frame, recipe);
      const Tensor pixels = convert(pixelsOf(rgba, layout, normalization, recipe.bgr), input.type);
      return SampleFile{.arrays = {sampleFor(input, arrayOf(pixels))},
                        .thumbnail = [=] { return Thumbnail{pictureOf(rgba, layout)}; },
                        .preprocessing = summary,
                        .frame = frame};
    };
  };
  return source;
}

}  // namespace quantscope

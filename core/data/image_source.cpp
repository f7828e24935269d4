#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cmath>

#include "core/base/text.h"
#include "core/data/image_recipe.h"
#include "core/data/input_roles.h"
#include "core/data/model_config.h"
#include "core/data/picture.h"
#include "core/data/source.h"
#include "core/formats/convert.h"
#include "core/model/model_folder.h"

namespace quantscope {
namespace {

// How an input holds an image. A side of -1 is open.
struct ImageLayout {
  enum class Order { ChannelsFirst, ChannelsLast, NoChannels, Flat };

  Order order;
  int64_t channels;
  int64_t height;
  int64_t width;
};

bool isChannelCount(int64_t size) {
  return size == 1 || size == 3 || size == 4;
}

std::optional<ImageLayout> layoutOf(const Shape& shape) {
  using enum ImageLayout::Order;
  if (shape.size() == 2) {
    const int64_t side =
        std::llround(std::sqrt(static_cast<double>(std::clamp<int64_t>(shape[1], 0, INT32_MAX))));
    if (shape[0] <= 1 && side > 1 && side * side == shape[1]) return ImageLayout{Flat, 1, side, side};
    return ImageLayout{NoChannels, 1, shape[0], shape[1]};
  }
  if (shape.size() != 3 && shape.size() != 4) return std::nullopt;
  const auto [a, b, c] = std::tuple(shape.end()[-3], shape.end()[-2], shape.end()[-1]);
  if (isChannelCount(a) && (shape.size() == 4 || a == 3)) return ImageLayout{ChannelsFirst, a, b, c};
  if (isChannelCount(c)) return ImageLayout{ChannelsLast, c, a, b};
  if (shape.size() == 3) return ImageLayout{NoChannels, 1, b, c};
  if (a < 0) return ImageLayout{ChannelsFirst, 3, b, c};
  if (c < 0) return ImageLayout{ChannelsLast, 3, a, b};
  return std::nullopt;
}

ImageLayout layoutOf(const std::vector<Port>& inputs) {
  if (inputs.size() != 1) {
    throw InputError(
        fmt::format("An image feeds one input, and the model has {}. Save an .npz file with an array for "
                    "each, or keep the feeds of your own program with `quantscope record`.",
                    inputs.size()));
  }
  const auto layout = layoutOf(inputs.front().shape.value_or(Shape{-1, 3, -1, -1}));
  const auto isSide = [](int64_t side) { return side != 0 && side <= kLongestImageSide; };
  if (!layout || !isSide(layout->height) || !isSide(layout->width)) {
    throw InputError(
        fmt::format("The model wants \"{}\" as {}, which is no image of 1, 3 or 4 channels. Save the "
                    "samples as an .npz file.",
                    inputs.front().name, describe(inputs.front())));
  }
  return *layout;
}

// The size before cropping.
ImageSize resizedSize(ImageSize size, const ImageRecipe& recipe, const ImageLayout& layout) {
  const auto scaledBy = [&](int64_t wanted, int side) {
    const auto scale = [&](int length) {
      return static_cast<int>(std::clamp<int64_t>(length * wanted / side, 1, INT32_MAX));
    };
    return ImageSize{scale(size.width), scale(size.height)};
  };
  if (const auto& resize = recipe.resize) {
    if (resize->height > 0) return *resize;
    const ImageSize scaled = scaledBy(resize->width, std::min(size.width, size.height));
    const bool isTooLong =
        recipe.longestSide > 0 && std::max(scaled.width, scaled.height) > recipe.longestSide;
    return isTooLong ? scaledBy(recipe.longestSide, std::max(size.width, size.height)) : scaled;
  }
  if (recipe.crop) return size;
  if (layout.height > 0 && layout.width > 0)
    return {static_cast<int>(layout.width), static_cast<int>(layout.height)};
  if (layout.height > 0) return scaledBy(layout.height, size.height);
  return layout.width > 0 ? scaledBy(layout.width, size.width) : size;
}

ImageSize croppedSize(ImageSize size, const ImageSettings& settings, const ImageLayout& layout) {
  if (const auto& crop = settings.crop) return {crop->width, crop->height > 0 ? crop->height : crop->width};
  if (settings.resize && settings.resize->height > 0) return size;
  return {layout.width > 0 ? static_cast<int>(layout.width) : size.width,
          layout.height > 0 ? static_cast<int>(layout.height) : size.height};
}

// A crop that is larger than the image gets a black border.
Tensor centreOf(const Tensor& rgba, ImageSize size, bool roundsDown) {
  const auto margin = [&](int64_t whole, int part) -> int64_t {
    return roundsDown || whole < part ? (whole - part) / 2
                                      : std::lrint(static_cast<double>(whole - part) / 2);
  };
  const int64_t height = rgba.shape()[0];
  const int64_t width = rgba.shape()[1];
  const int64_t top = margin(height, size.height);
  const int64_t left = margin(width, size.width);
  Tensor centre(ElementType::Float32, {size.height, size.width, 4});
  std::ranges::fill(centre.fill<float>(), 0);
  const int64_t first = std::max<int64_t>(left, 0);
  const int64_t length = std::min<int64_t>(width, size.width);
  for (int64_t y = std::max<int64_t>(top, 0); y < std::min(height, top + size.height); ++y) {
    std::ranges::copy(rgba.floats().subspan(4 * (y * width + first), 4 * length),
                      centre.fill<float>().begin() + 4 * ((y - top) * size.width + first - left));
  }
  return centre;
}

Tensor fitted(const Picture& picture, const ImageRecipe& recipe, const ImageLayout& layout) {
  const ImageSize resized = resizedSize(picture.size(), recipe, layout);
  const ImageSize cropped = croppedSize(resized, recipe, layout);
  if ((layout.width > 0 && cropped.width != layout.width) ||
      (layout.height > 0 && cropped.height != layout.height)) {
    throw InputError(fmt::format(
        "The model wants images of {} (width first), and the settings make them {}. Change the "
        "resize or the crop.",
        formatShape({layout.width, layout.height}), formatShape({cropped.width, cropped.height})));
  }
  for (const ImageSize size : {resized, cropped}) checkSampleFits(16.0 * size.width * size.height);
  const Tensor rgba =
      picture.resized(resized, recipe.interpolation.value_or(Interpolation::Bilinear)).pixels();
  return cropped == resized ? rgba : centreOf(rgba, cropped, recipe.cropRoundsDown);
}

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

std::vector<std::string> notesFor(const ImageSettings& settings, const ImageLayout& layout,
                                  ElementType type) {
  std::vector<std::string> notes;
  const bool normalizes = !settings.mean.empty() || !settings.deviation.empty();
  if (!isFloat(type) && normalizes)
    notes.emplace_back("The model takes whole pixel values, so mean and deviation were not applied.");
  if (isFloat(type) && !normalizes)
    notes.emplace_back("Pixels were scaled to 0..1, with no mean or deviation.");
  if (layout.height < 0 && layout.width < 0 && !settings.resize && !settings.crop) {
    notes.emplace_back("The model takes any size, so each image keeps its own.");
  }
  return notes;
}

std::string summaryOf(const ImageRecipe& recipe, const ImageLayout& layout, ElementType type) {
  const bool isFixed = layout.width > 0 || layout.height > 0;
  const bool byShorterSide = recipe.resize && recipe.resize->height == 0;
  const std::string size = recipe.resize ? spelled(*recipe.resize) : "the model's size";
  std::vector<std::string> steps;
  if (recipe.resize || (isFixed && !recipe.crop)) {
    steps.push_back(fmt::format("resized to {}{} ({})", size, byShorterSide ? " on the shorter side" : "",
                                spelled(recipe.interpolation.value_or(Interpolation::Bilinear))));
  }
  if (recipe.longestSide > 0) steps.push_back(fmt::format("at most {} on the longer", recipe.longestSide));
  if (recipe.crop || (isFixed && byShorterSide))
    steps.push_back("cropped to " + (recipe.crop ? spelled(*recipe.crop) : "the model's size"));
  steps.emplace_back(layout.channels == 1 ? "grey" : recipe.bgr ? "BGR" : "RGB");
  steps.emplace_back(isFloat(type) ? "scaled to 0..1" : "whole values");
  for (const auto& [name, values] : {std::pair("mean", recipe.mean), {"deviation", recipe.deviation}}) {
    if (isFloat(type) && !values.empty())
      steps.push_back(fmt::format("{} {:g}", name, fmt::join(values, " ")));
  }
  return fmt::format("{}", fmt::join(steps, ", "));
}

}  // namespace

Source imageSource(Files files, const ReadRequest& request) {
  const std::vector<Port> inputs = dataInputs(request.inputs);
  const ImageLayout layout = layoutOf(inputs);
  const Port& input = inputs.front();
  const ImageSettings& given = request.settings.images;
  const std::filesystem::path config = companionFile(request.model, "preprocessor_config.json");
  const bool follows = !config.empty() && !given.ignoresPreprocessor;
  const ImageRecipe recipe = imageRecipe(given, follows ? readJsonFile(config) : JsonValue(),
                                         {static_cast<int>(layout.width), static_cast<int>(layout.height)});
  const Normalization normalization = normalizationFor(input.type, recipe, layout.channels);
  const std::string summary =
      summaryOf(recipe, layout, input.type) + (follows ? "; defaults from preprocessor_config.json" : "");
  Source source =
      fileSource(files, Holds::OneSample, [=](const std::filesystem::path& path, const Progress&) {
        const Tensor rgba = fitted(Picture(path), recipe, layout);
        const Tensor pixels = convert(pixelsOf(rgba, layout, normalization, recipe.bgr), input.type);
        return SampleFile{.arrays = {sampleFor(input, arrayOf(pixels))},
                          .thumbnail = [=] { return Thumbnail{pictureOf(rgba, layout)}; },
                          .preprocessing = summary};
      });
  source.notes = notesFor(recipe, layout, input.type);
  source.notes.insert(source.notes.end(), recipe.notes.begin(), recipe.notes.end());
  if (follows) source.companions = {config};
  if (!follows && !config.empty())
    source.notes.emplace_back("The settings say to ignore the model's preprocessor_config.json.");
  return source;
}

}  // namespace quantscope

#include "core/data/image_geometry.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/error.h"
#include "core/formats/convert.h"

namespace quantscope {
namespace {

int wholeSide(double length) {
  return static_cast<int>(std::clamp<double>(length, 1, INT32_MAX));
}

// So that `side` becomes `wanted`. torchvision and transformers round the other side down.
ImageSize scaledDown(ImageSize size, double wanted, int side) {
  return {wholeSide(wanted * size.width / side), wholeSide(wanted * size.height / side)};
}

ImageSize byShorterSide(ImageSize size, int wanted, int longest) {
  const int shorter = std::min(size.width, size.height);
  const int longer = std::max(size.width, size.height);
  if (longest == 0 || static_cast<double>(longer) / shorter * wanted <= longest)
    return scaledDown(size, wanted, shorter);
  // DETR's rule, which rounds the shorter side to nearest.
  const double exact = static_cast<double>(longest) * shorter / longer;
  if (std::rint(exact) == shorter) return size;
  ImageSize scaled = scaledDown(size, exact, shorter);
  (size.width < size.height ? scaled.width : scaled.height) = wholeSide(std::rint(exact));
  return scaled;
}

ImageSize resizedSize(ImageSize size, const ImageRecipe& recipe, const ImageLayout& layout) {
  if (const auto& resize = recipe.resize) {
    if (resize->height == 0) return byShorterSide(size, resize->width, recipe.longestSide);
    if (recipe.fit == ImageRecipe::Fit::Stretch) return *resize;
    const double across = static_cast<double>(resize->width) / size.width;
    const double down = static_cast<double>(resize->height) / size.height;
    const double scale =
        recipe.fit == ImageRecipe::Fit::Within ? std::min(across, down) : std::max(across, down);
    return {wholeSide(std::rint(size.width * scale)), wholeSide(std::rint(size.height * scale))};
  }
  if (recipe.crop) return size;
  if (layout.height > 0 && layout.width > 0)
    return {static_cast<int>(layout.width), static_cast<int>(layout.height)};
  if (layout.height > 0) return scaledDown(size, static_cast<double>(layout.height), size.height);
  return layout.width > 0 ? scaledDown(size, static_cast<double>(layout.width), size.width) : size;
}

ImageSize croppedSize(ImageSize size, const ImageSettings& settings, const ImageLayout& layout) {
  if (const auto& crop = settings.crop) return {crop->width, crop->height > 0 ? crop->height : crop->width};
  if (settings.resize && settings.resize->height > 0) return size;
  return {layout.width > 0 ? static_cast<int>(layout.width) : size.width,
          layout.height > 0 ? static_cast<int>(layout.height) : size.height};
}

// What is cut off before the centre; negative for a border.
double marginOf(int whole, int part, bool roundsDown) {
  const double half = (whole - part) / 2.0;
  return roundsDown ? std::floor(half) : whole < part ? std::trunc(half) : std::rint(half);
}

}  // namespace

PictureFrame frameFor(ImageSize original, const ImageRecipe& recipe, const ImageLayout& layout) {
  const ImageSize resized = resizedSize(original, recipe, layout);
  const ImageSize cropped = croppedSize(resized, recipe, layout);
  if ((layout.width > 0 && cropped.width != layout.width) ||
      (layout.height > 0 && cropped.height != layout.height)) {
    throw InputError(fmt::format(
        "The model wants images of {} (width first), and the settings make them {}. Change the "
        "resize or the crop.",
        formatShape({layout.width, layout.height}), formatShape({cropped.width, cropped.height})));
  }
  for (const ImageSize size : {resized, cropped}) checkSampleFits(16.0 * size.width * size.height);
  checkSampleFits(4.0 * resized.width * original.height);  // between the two axes
  return {original,
          cropped,
          static_cast<double>(resized.width) / original.width,
          static_cast<double>(resized.height) / original.height,
          -marginOf(resized.width, cropped.width, recipe.cropRoundsDown),
          -marginOf(resized.height, cropped.height, recipe.cropRoundsDown)};
}

Tensor framedPicture(const Tensor& bands, const PictureFrame& frame, const ImageRecipe& recipe) {
  const int64_t height = std::llround(frame.original.height * frame.scaleY);
  const int64_t width = std::llround(frame.original.width * frame.scaleX);
  const Tensor resized = toFloat32(resample(bands, height, width, recipe.filter));
  const float* levels = resized.floats().data();
  const int64_t count = bands.shape()[2];
  const float white = bands.type() == ElementType::UInt8 ? 255 : 1;
  const int64_t colourStep = count < 3 ? 0 : 1;
  const int64_t alpha = count < 3 ? 1 : 3;
  const auto top = static_cast<int64_t>(frame.top);
  const auto left = static_cast<int64_t>(frame.left);

  Tensor rgba(ElementType::Float32, {frame.fed.height, frame.fed.width, 4});
  float* next = rgba.fill<float>().data();
  for (int64_t y = -top; y < frame.fed.height - top; ++y) {
    for (int64_t x = -left; x < frame.fed.width - left; ++x, next += 4) {
      if (y < 0 || y >= height || x < 0 || x >= width) {
        *std::ranges::copy(recipe.border, next).out = 0;
        continue;
      }
      const float* pixel = levels + (y * width + x) * count;
      for (int64_t c = 0; c < 3; ++c) next[c] = pixel[c * colourStep] / white;
      next[3] = alpha < count ? pixel[alpha] / white : 1;
    }
  }
  return rgba;
}

}  // namespace quantscope

#include <fmt/format.h>

#include <cmath>

#include "core/base/error.h"
#include "core/data/image_recipe.h"

namespace quantscope {
namespace {

constexpr double kTimmCropShare = 0.875;

// Channels, height and width.
std::optional<ImageSize> timmSizeOf(const JsonValue& value) {
  if (value.children.size() != 3) return std::nullopt;
  const ImageSize size{imageSideIn(value.children[2]), imageSideIn(value.children[1])};
  return size.width > 0 && size.height > 0 ? std::optional(size) : std::nullopt;
}

}  // namespace

// As timm.data.create_transform() makes it for evaluation.
std::optional<ImageRecipe> timmRecipe(const JsonValue& config, ImageSize fixed) {
  const JsonValue& given = config["pretrained_cfg"] ? config["pretrained_cfg"] : config;
  const std::optional<ImageSize> trained = timmSizeOf(given["input_size"]);
  if (!trained || !(given["mean"] || given["crop_pct"])) return std::nullopt;
  const ImageSize size{fixed.width > 0 ? fixed.width : trained->width,
                       fixed.height > 0 ? fixed.height : trained->height};
  const bool isTestSize =
      size != trained && size == timmSizeOf(given["test_input_size"]) && given["test_crop_pct"];
  const JsonValue& stated = given[isTestSize ? "test_crop_pct" : "crop_pct"];
  const double share = stated.number().value_or(kTimmCropShare);
  if (share < 0.1)
    throw InputError(fmt::format("Line {} crops all but {:g} of an image.", stated.line, share));

  ImageRecipe recipe;
  static_cast<ImageSettings&>(recipe) = imagePreset("imagenet");
  recipe.origin = "timm";
  if (given["mean"]) recipe.mean = numbersIn(given["mean"]);
  if (given["std"]) recipe.deviation = numbersIn(given["std"]);
  recipe.crop = size;
  recipe.resize = {static_cast<int>(size.width / share), static_cast<int>(size.height / share)};
  if (const std::string& mode = given["crop_mode"].text; mode == "border") {
    recipe.fit = ImageRecipe::Fit::Within;
    for (size_t c = 0; c < recipe.border.size(); ++c)
      recipe.border.at(c) = std::rint(255 * recipe.mean[c % recipe.mean.size()]) / 255;
  } else if (mode != "squash" && recipe.resize->width == recipe.resize->height) {
    recipe.resize->height = 0;
  } else if (mode != "squash") {
    recipe.fit = ImageRecipe::Fit::Around;
  }
  const std::string& filter = given["interpolation"].text;
  recipe.filter = filter == "bilinear"  ? Filter::Bilinear
                  : filter == "lanczos" ? Filter::Lanczos
                                        : Filter::Bicubic;
  if (recipe.filter == Filter::Bicubic && !filter.empty() && filter != "bicubic")
    recipe.notes.push_back(
        fmt::format("timm's settings ask for the filter \"{}\"; bicubic stands in.", filter));
  return recipe;
}

}  // namespace quantscope

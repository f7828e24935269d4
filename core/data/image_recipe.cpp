#include "core/data/image_recipe.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/plan/overlay.h"

namespace quantscope {
namespace {

// Pillow's numbers for its filters.
constexpr int64_t kBilinear = 2;
constexpr int64_t kBicubic = 3;

double numberOf(const JsonValue& value) {
  if (const auto number = value.number()) return *number;
  throw InputError(
      fmt::format("Line {} of preprocessor_config.json has no number where it needs one.", value.line));
}

int sideOf(const JsonValue& value) {
  const double side = value && value.children.empty() ? numberOf(value) : 0;
  return static_cast<int>(std::clamp<double>(side, 0, kLongestImageSide));
}

std::optional<ImageSize> exactSizeOf(const JsonValue& value) {
  const int side = sideOf(value);
  const ImageSize size =
      side > 0 ? ImageSize{side, side} : ImageSize{sideOf(value["width"]), sideOf(value["height"])};
  return size.width > 0 && size.height > 0 ? std::optional(size) : std::nullopt;
}

void readGeometry(const JsonValue& config, ImageRecipe& recipe) {
  const JsonValue& size = config["size"];
  const auto share = config["crop_pct"].number();
  if (config["do_center_crop"].flag(false)) recipe.crop = exactSizeOf(config["crop_size"]);
  if (!config["do_resize"].flag(true)) return;
  recipe.longestSide = std::max(sideOf(size["longest_edge"]), sideOf(config["max_size"]));
  // A bare number is the shorter side where something bounds the longer, and otherwise both.
  const bool isBounded = recipe.crop || share || recipe.longestSide > 0;
  const int shorter = std::max(sideOf(size["shortest_edge"]), isBounded ? sideOf(size) : 0);
  if (shorter == 0) {
    recipe.resize = recipe.longestSide > 0 ? ImageSize{recipe.longestSide, 0} : exactSizeOf(size);
  } else if (!share || *share < 0.1) {
    recipe.resize = {shorter, 0};
  } else if (constexpr int kNeverCropped = 384; shorter >= kNeverCropped && !recipe.crop) {
    recipe.resize = {shorter, shorter};  // ConvNeXt's rule
  } else {
    recipe.resize = {std::max(1, static_cast<int>(shorter / *share)), 0};
    recipe.crop = recipe.crop.value_or(ImageSize{shorter, shorter});
  }
}

// The file's figures are for pixels times its own factor, and ours for pixels from 0 to 1.
void readNormalization(const JsonValue& config, ImageRecipe& recipe) {
  const double white =
      255 * (config["do_rescale"].flag(true) ? config["rescale_factor"].number().value_or(1.0 / 255) : 1);
  const bool normalizes = config["do_normalize"].flag(true);
  const auto valuesOf = [&](const JsonValue& value, double otherwise) {
    std::vector<float> values;
    for (const JsonValue& item : value.children.empty() ? std::span(&value, 1) : std::span(value.children))
      values.push_back(static_cast<float>((normalizes && value ? numberOf(item) : otherwise) / white));
    return values;
  };
  recipe.mean = valuesOf(config["image_mean"], 0);
  recipe.deviation = valuesOf(config["image_std"], 1);
}

void noteUnfollowed(const JsonValue& config, ImageRecipe& recipe) {
  for (const char* key :
       {"keep_aspect_ratio", "size_divisor", "pad_size", "do_thumbnail", "do_align_long_axis"}) {
    if (config[key] && config[key].flag(true))
      recipe.notes.push_back(fmt::format("The \"{}\" of preprocessor_config.json is not applied.", key));
  }
}

bool makesSize(const ImageRecipe& recipe, ImageSize fixed) {
  const std::optional<ImageSize> made = recipe.crop ? recipe.crop : recipe.resize;
  return !made || ((fixed.width < 0 || made->width == fixed.width) &&
                   (fixed.height < 0 || made->height == fixed.height));
}

}  // namespace

ImageRecipe imageRecipe(const ImageSettings& given, const JsonValue& config, ImageSize fixed) {
  ImageRecipe recipe;
  if (config["size"] || config["image_mean"] || config["image_processor_type"]) {
    readGeometry(config, recipe);
    readNormalization(config, recipe);
    recipe.bgr = config["do_flip_channel_order"].flag(false);
    recipe.cropRoundsDown = !given.crop;
    const int64_t filter = config["resample"].integer().value_or(kBilinear);
    recipe.interpolation = filter == kBilinear ? Interpolation::Bilinear : Interpolation::Bicubic;
    if (filter != kBilinear && filter != kBicubic && !given.interpolation)
      recipe.notes.push_back(
          fmt::format("preprocessor_config.json asks for filter {}; bicubic stands in.", filter));
    noteUnfollowed(config, recipe);
    if (!makesSize(recipe, fixed)) {
      recipe.resize = recipe.crop = std::nullopt;
      recipe.notes.emplace_back(
          "The model fixes another size than preprocessor_config.json gives, and gets its own.");
    }
  }
  if (given.resize) recipe.longestSide = 0;
  if (given.resize && given.resize->height > 0) recipe.crop.reset();
  static_cast<ImageSettings&>(recipe) = overlaid(DataSettings{.images = recipe}, {.images = given}).images;
  return recipe;
}

}  // namespace quantscope

#include "core/base/parse.h"
#include "core/data/image_recipe.h"
#include "core/data/input_roles.h"

namespace quantscope {
namespace {

constexpr int kUltralyticsSide = 640;
constexpr float kLetterboxGrey = 114.0F / 255;

// "[480, 640]", height first.
ImageSize exportedSize(std::string_view text) {
  std::vector<int> sides;
  for (const std::string_view piece : split(text, "[](),")) {
    if (const auto side = parseNumber<int>(piece)) sides.push_back(std::clamp(*side, 1, kLongestImageSide));
  }
  return sides.empty() ? ImageSize{kUltralyticsSide, kUltralyticsSide}
                       : ImageSize{sides.back(), sides.front()};
}

}  // namespace

// As its predictors feed an exported model. YOLOv5 writes only the stride and the names.
std::optional<ImageRecipe> ultralyticsRecipe(const std::map<std::string, std::string>& metadata,
                                             ImageSize fixed) {
  const auto entry = [&](const char* key) {
    return metadata.contains(key) ? metadata.at(key) : std::string();
  };
  if (entry("author") != "Ultralytics" && (entry("stride").empty() || entry("names").empty()))
    return std::nullopt;
  const ImageSize exported = exportedSize(entry("imgsz"));
  const ImageSize size{fixed.width > 0 ? fixed.width : exported.width,
                       fixed.height > 0 ? fixed.height : exported.height};
  ImageRecipe recipe;
  recipe.origin = "the model's metadata (Ultralytics)";
  recipe.resize = recipe.crop = size;
  recipe.mean = {0};
  recipe.deviation = {1};
  if (entry("task") == "classify") {
    if (size.width == size.height) recipe.resize->height = 0;
    return recipe;
  }
  recipe.filter = Filter::Aliased;
  if (mentions(entry("description"), "rt-detr rtdetr")) {
    recipe.crop.reset();  // it is stretched
    return recipe;
  }
  recipe.fit = ImageRecipe::Fit::Within;
  recipe.border.fill(kLetterboxGrey);
  return recipe;
}

}  // namespace quantscope

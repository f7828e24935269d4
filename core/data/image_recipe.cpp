#include "core/data/image_recipe.h"

#include <fmt/format.h>

#include "core/data/model_config.h"
#include "core/data/source.h"
#include "core/model/model_folder.h"
#include "core/plan/overlay.h"

namespace quantscope {
namespace {

std::optional<ImageRecipe> ownRecipe(const ReadRequest& request, ImageSize fixed) {
  const ProcessorSettings settings = processorSettings(request.model, "image_processor");
  const JsonValue config = readCompanion(request.model, "config.json");
  const auto from = [](const std::filesystem::path& file, const auto& read) {
    std::optional<ImageRecipe> recipe = reading("settings", file, read);
    if (!recipe) return recipe;
    recipe->file = file;
    recipe->origin = file.filename().string() + (recipe->origin.empty() ? "" : " (" + recipe->origin + ")");
    return recipe;
  };
  if (auto recipe = from(settings.file, [&] { return timmRecipe(settings.values["data_config"], fixed); }))
    return recipe;
  if (auto recipe = from(settings.file, [&] { return transformersRecipe(settings, config); })) return recipe;
  if (auto recipe =
          from(companionFile(request.model, "config.json"), [&] { return timmRecipe(config, fixed); }))
    return recipe;
  return ultralyticsRecipe(request.metadata, fixed);
}

bool makesSize(const ImageRecipe& recipe, ImageSize fixed) {
  const std::optional<ImageSize> made = recipe.crop ? recipe.crop : recipe.resize;
  return !made || ((fixed.width < 0 || made->width == fixed.width) &&
                   (fixed.height < 0 || made->height == fixed.height));
}

void overrule(ImageRecipe& recipe, ImageSettings given) {
  if (given.crop) recipe.cropRoundsDown = false;
  if (given.resize && recipe.fit == ImageRecipe::Fit::Within && !given.crop) {
    // Another size of the letterbox.
    if (given.resize->height == 0) given.resize->height = given.resize->width;
    recipe.crop = given.resize;
  } else if (given.resize) {
    recipe.fit = ImageRecipe::Fit::Stretch;
    recipe.longestSide = 0;
    if (given.resize->height > 0) recipe.crop.reset();
  }
  if (given.interpolation)
    recipe.filter = given.interpolation == Interpolation::Bicubic ? Filter::Bicubic : Filter::Bilinear;
  static_cast<ImageSettings&>(recipe) = overlaid(DataSettings{.images = recipe}, {.images = given}).images;
}

}  // namespace

int imageSideIn(const JsonValue& value) {
  const float side = value && value.children.empty() ? numbersIn(value).front() : 0;
  return static_cast<int>(std::clamp<float>(side, 0, kLongestImageSide));
}

std::vector<float> numbersIn(const JsonValue& value) {
  std::vector<float> numbers;
  for (const JsonValue& item :
       value.children.empty() ? std::span(&value, value ? 1 : 0) : std::span(value.children)) {
    const auto number = item.number();
    if (!number) throw InputError(fmt::format("Line {} has no number where it needs one.", item.line));
    numbers.push_back(static_cast<float>(*number));
  }
  return numbers;
}

ImageRecipe imageRecipe(const ReadRequest& request) {
  const ImageSettings& given = request.settings.images;
  const std::optional<ImageLayout> layout = imageLayoutOf(request.inputs);
  const ImageSize fixed = layout
                              ? ImageSize{static_cast<int>(layout->width), static_cast<int>(layout->height)}
                              : ImageSize{-1, -1};
  ImageRecipe recipe =
      given.ignoresPreprocessor ? ImageRecipe() : ownRecipe(request, fixed).value_or(ImageRecipe());
  if (given.ignoresPreprocessor)
    recipe.notes.emplace_back("The settings say to ignore the model's own preprocessing.");
  // Settings that leave a processor nothing to decide need no Python.
  if (recipe.processor && (given.resize || given.crop) && !given.mean.empty() && !given.deviation.empty())
    recipe = {};
  if (!makesSize(recipe, fixed)) {
    recipe.resize = recipe.crop = std::nullopt;
    recipe.longestSide = 0;
    recipe.notes.push_back(
        fmt::format("The model fixes another size than {} gives, and gets its own.", recipe.origin));
  }
  overrule(recipe, given);
  if (given != ImageSettings{.ignoresPreprocessor = given.ignoresPreprocessor})
    recipe.origin = recipe.origin.empty() ? "the settings" : "the settings and " + recipe.origin;
  return recipe;
}

}  // namespace quantscope

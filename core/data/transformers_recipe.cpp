#include <fmt/format.h>

#include "core/data/image_recipe.h"
#include "core/data/input_roles.h"

namespace quantscope {
namespace {

// A class of transformers that only resizes, crops and normalizes. tests/data/image_recipes_test.cpp holds
// each of them equal to the library; any other runs in Python.
struct ProcessorClass {
  std::string_view name;
  std::string_view modelTypes;  // that get it where the file names no class
  // Its constructor's. It crops only if these say so, and reads a bare size as these spell theirs.
  std::string_view defaults;
};

constexpr std::string_view kClipDefaults =
    R"({"size": {"shortest_edge": 224}, "do_center_crop": true, "crop_size": 224, "resample": 3,
        "image_mean": [0.48145466, 0.4578275, 0.40821073], "image_std": [0.26862954, 0.26130258, 0.27577711]})";

constexpr std::array kProcessorClasses{
    ProcessorClass{"ViT", "vit swin swinv2 vit_mae", R"({"size": 224, "image_mean": 0.5, "image_std": 0.5})"},
    ProcessorClass{"Siglip", "siglip",
                   R"({"size": 224, "resample": 3, "image_mean": 0.5, "image_std": 0.5})"},
    ProcessorClass{"DeiT", "deit", R"({"size": 256, "do_center_crop": true, "crop_size": 224, "resample": 3,
                                       "image_mean": 0.5, "image_std": 0.5})"},
    ProcessorClass{"CLIP", "clip", kClipDefaults},
    ProcessorClass{"Bit", "bit dinov2", kClipDefaults},
    ProcessorClass{"MobileNetV2", "mobilenet_v2", R"({"size": {"shortest_edge": 256}, "do_center_crop": true,
                                                      "crop_size": 224, "image_mean": 0.5, "image_std": 0.5})"},
    ProcessorClass{
        "ConvNext", "convnext convnextv2 resnet regnet",
        R"({"size": {"shortest_edge": 384}, "crop_pct": 0.875, "image_mean": 0.5, "image_std": 0.5})"},
    ProcessorClass{"Segformer", "segformer", R"({"size": 512, "image_mean": [0.485, 0.456, 0.406],
                                                 "image_std": [0.229, 0.224, 0.225]})"},
    ProcessorClass{"RTDetr", "rt_detr", R"({"size": {"height": 640, "width": 640}, "do_normalize": false,
                                            "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]})"},
    ProcessorClass{"Detr", "detr", R"({"size": {"shortest_edge": 800, "longest_edge": 1333}, "max_size": 1333,
                                       "image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]})"},
};

// By Pillow's numbers.
const std::map<int64_t, Filter> kPillowFilters{
    {1, Filter::Lanczos}, {2, Filter::Bilinear}, {3, Filter::Bicubic}};

std::optional<ImageSize> exactSizeOf(const JsonValue& value) {
  const int side = imageSideIn(value);
  const ImageSize size =
      side > 0 ? ImageSize{side, side} : ImageSize{imageSideIn(value["width"]), imageSideIn(value["height"])};
  return size.width > 0 && size.height > 0 ? std::optional(size) : std::nullopt;
}

// A file's settings over its class's defaults. A file that belongs to no class is its own defaults.
struct PlainProcessor {
  const JsonValue& operator[](std::string_view key) const { return given[key] ? given[key] : defaults[key]; }

  bool crops() const { return defaults["do_center_crop"] && (*this)["do_center_crop"].flag(false); }

  // The first setting that asks for more; empty if there is none.
  std::string_view furtherStep() const {
    const JsonValue& size = (*this)["size"];
    const bool hasEdges =
        size["shortest_edge"] && (!size["longest_edge"] || defaults["size"]["longest_edge"]);
    if (!size.children.empty() && !hasEdges && !exactSizeOf(size)) return "size";
    if (given["do_center_crop"].flag(false) && !crops()) return "do_center_crop";
    if (!kPillowFilters.contains((*this)["resample"].integer().value_or(2))) return "resample";
    for (const char* key : {"keep_aspect_ratio", "size_divisor", "pad_size", "do_thumbnail",
                            "do_align_long_axis", "use_square_size", "include_top", "rescale_offset"}) {
      if (given[key] && given[key].flag(true)) return key;
    }
    return {};
  }

  void readGeometry(ImageRecipe& recipe) const {
    const JsonValue& size = (*this)["size"];
    if (crops()) recipe.crop = exactSizeOf((*this)["crop_size"]);
    if (!(*this)["do_resize"].flag(true)) return;
    const bool isBareShorter =
        defaults["size"]["shortest_edge"] || defaults["max_size"] || defaults["crop_pct"];
    const int shorter = std::max(imageSideIn(size["shortest_edge"]), isBareShorter ? imageSideIn(size) : 0);
    const double share = defaults["crop_pct"] ? (*this)["crop_pct"].number().value_or(0) : 0;
    if (shorter == 0) {
      recipe.resize = exactSizeOf(size);
    } else if (share < 0.1) {
      recipe.resize = {shorter, 0};
      if (defaults["max_size"] || size["longest_edge"])
        recipe.longestSide = imageSideIn(size.children.empty() ? (*this)["max_size"] : size["longest_edge"]);
    } else if (constexpr int kNeverCropped = 384; shorter >= kNeverCropped) {
      recipe.resize = {shorter, shorter};  // ConvNeXt's rule
    } else {
      recipe.resize = {std::max(1, static_cast<int>(shorter / share)), 0};
      recipe.crop = {shorter, shorter};
    }
  }

  // The file's figures are for pixels times its own factor, and ours for pixels from 0 to 1.
  void readNormalization(ImageRecipe& recipe) const {
    const double white =
        255 * (given["do_rescale"].flag(true) ? given["rescale_factor"].number().value_or(1.0 / 255) : 1);
    const auto valuesOf = [&](const JsonValue& value, float otherwise) {
      std::vector<float> values =
          (*this)["do_normalize"].flag(true) && value ? numbersIn(value) : std::vector{otherwise};
      for (float& each : values) each = static_cast<float>(each / white);
      return values;
    };
    recipe.mean = valuesOf((*this)["image_mean"], 0);
    recipe.deviation = valuesOf((*this)["image_std"], 1);
  }

  ImageRecipe recipe() const {
    ImageRecipe made;
    readGeometry(made);
    readNormalization(made);
    made.bgr = defaults["do_flip_channel_order"].flag(false);
    made.cropRoundsDown = true;
    const auto filter = kPillowFilters.find((*this)["resample"].integer().value_or(2));
    made.filter = filter == kPillowFilters.end() ? Filter::Bicubic : filter->second;
    return made;
  }

  const JsonValue& given;
  const JsonValue& defaults;
};

}  // namespace

std::optional<ImageRecipe> transformersRecipe(const ProcessorSettings& settings, const JsonValue& config) {
  const JsonValue& given = settings.values;
  const std::string named =
      given[given["image_processor_type"] ? "image_processor_type" : "feature_extractor_type"].text;
  if (given["sampling_rate"] || (named.empty() && !given["size"] && !given["image_mean"]))
    return std::nullopt;
  const std::string& modelType = config["model_type"].text;
  if (named.empty() && modelType.empty()) {
    const PlainProcessor processor{given, given};
    ImageRecipe recipe = processor.recipe();
    if (const std::string_view step = processor.furtherStep(); !step.empty()) {
      recipe.notes.push_back(
          fmt::format("{} names no class that could say what its \"{}\" means, so that is not applied.",
                      settings.file.filename().string(), step));
    }
    return recipe;
  }
  const auto* known = std::ranges::find_if(kProcessorClasses, [&](const ProcessorClass& each) {
    if (named.empty()) return isNamed(modelType, each.modelTypes);
    return named.starts_with(each.name) &&
           isNamed(named.substr(each.name.size()),
                   "imageprocessor imageprocessorfast imageprocessorpil featureextractor");
  });
  ImageRecipe recipe;
  const JsonValue defaults =
      known == kProcessorClasses.end() ? JsonValue() : parseEditedJson(known->defaults);
  if (const PlainProcessor processor{given, defaults}; defaults && processor.furtherStep().empty()) {
    recipe = processor.recipe();
    recipe.origin = fmt::format("{}ImageProcessor", known->name);
  } else {
    recipe.processor = settings;
  }
  return recipe;
}

}  // namespace quantscope

#pragma once

#include <array>

#include "core/data/image_layout.h"
#include "core/data/preprocess.h"
#include "core/tensor/resample.h"

namespace quantscope {

// The settings, completed from the model's own files, with what only those can ask for.
struct ImageRecipe : ImageSettings {
  // What a resize to a width and a height does with the aspect ratio.
  enum class Fit { Stretch, Within, Around };

  Fit fit = Fit::Stretch;
  Filter filter = Filter::Bilinear;
  int longestSide = 0;            // bounds a resize of the shorter side; 0: none
  bool cropRoundsDown = false;    // an odd margin, as transformers does; torchvision rounds it to even
  std::array<float, 3> border{};  // from 0 to 1, where the crop is larger than the image
  std::string origin;             // "config.json (timm)"; empty where nothing is known
  std::filesystem::path file;     // that it comes from, unless that is the model
  std::optional<ProcessorSettings> processor;  // whose own class must make the samples, in Python
  std::vector<std::string> notes;
};

// The user's settings come first, then the folder's configuration, and then the model's metadata. These throw
// InputError.
ImageRecipe imageRecipe(const ReadRequest& request);

// Each library's own; none where the model is not from it. `fixed` is the size that the model takes, with -1
// for an open side.
std::optional<ImageRecipe> transformersRecipe(const ProcessorSettings& settings, const JsonValue& config);
std::optional<ImageRecipe> timmRecipe(const JsonValue& config, ImageSize fixed);
std::optional<ImageRecipe> ultralyticsRecipe(const std::map<std::string, std::string>& metadata,
                                             ImageSize fixed);

// For those readers. A side is 0 where the value is absent, and a list's lone number stands for itself.
int imageSideIn(const JsonValue& value);
std::vector<float> numbersIn(const JsonValue& value);

}  // namespace quantscope

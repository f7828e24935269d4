#pragma once

#include "core/base/json.h"
#include "core/plan/data_settings.h"

namespace quantscope {

// The settings, completed from a preprocessor_config.json, with what only such a file can ask for.
struct ImageRecipe : ImageSettings {
  int longestSide = 0;          // bounds a resize of the shorter side; 0: none
  bool cropRoundsDown = false;  // an odd margin, as transformers does; torchvision rounds it to even
  std::vector<std::string> notes;
};

// `config` may be null. `fixed` is the size that the model takes, with -1 for an open side.
ImageRecipe imageRecipe(const ImageSettings& given, const JsonValue& config, ImageSize fixed);

}  // namespace quantscope

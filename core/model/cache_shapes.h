#pragma once

#include <filesystem>
#include <vector>

#include "core/model/model.h"

namespace quantscope {

// onnxruntime-genai's builder leaves the head size of a key-value cache open beside its length, though only
// one size runs. This fills it in from the genai_config.json or config.json beside the model.
void closeCacheShapes(std::vector<Port>& inputs, const std::filesystem::path& model);

}  // namespace quantscope

#pragma once

#include <filesystem>
#include <string>

#include "core/model/model.h"

namespace quantscope {

// What people are shown. A hub calls every file "model.onnx", so such a name gets its folder's before it.
std::string titleOfModel(const std::filesystem::path& path);

bool holdsALoop(const Model& model);

}  // namespace quantscope

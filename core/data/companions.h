#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/model/model_folder.h"
#include "core/plan/data_settings.h"

namespace quantscope {

// What goes along with a folder's models: the settings, symbol tables and licence that lie beside them, or in
// a subfolder that the configuration names. A model often lies in a project's folder, so a file must be known
// to be one of these. Paths are relative to the folder.
struct Companions {
  std::vector<std::filesystem::path> copied;
  std::vector<std::filesystem::path> leftOut;  // a folder as a whole, with a slash at its end
  std::vector<std::filesystem::path> models;   // with the data files that are named after them
};

// Throws InputError if a folder cannot be read.
Companions findCompanions(const ModelFolder& source, const DataSettings& data);

std::string describe(const Companions& companions);  // "Copied config.json. Left out data/."

}  // namespace quantscope

#pragma once

#include "core/data/samples.h"
#include "core/model/model_folder.h"

namespace quantscope {

// As openData(), and a decoder also takes what its encoder takes. Throws InputError.
Data openModelData(const DataSettings& settings, const std::shared_ptr<const Model>& model,
                   const Progress& progress = {});

// The model that users' files go into: a decoder's encoder if one lies beside it, and otherwise itself.
std::shared_ptr<const Model> entranceOf(const std::shared_ptr<const Model>& model,
                                        const Progress& progress = {});

struct FolderMember {
  std::filesystem::path name;  // within the folder
  std::shared_ptr<const Model> model;
  Data data;
};

// Every model with the samples. Those that they do not suit get synthetic inputs, with a note that says why.
// Throws InputError if they suit none.
std::vector<FolderMember> openFolder(const ModelFolder& folder, const DataSettings& settings,
                                     const Progress& progress = {});

}  // namespace quantscope

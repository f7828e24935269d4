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

// Without the input shapes that are meant for the other model alone.
DataSettings meantFor(const Model& model, const Model& other, DataSettings settings);

}  // namespace quantscope

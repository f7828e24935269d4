#pragma once

#include "core/model/model_folder.h"
#include "core/project/writers.h"

namespace quantscope {

// As openData(), and as the model is run: a decoder takes what its encoder takes, an encoder has that decoder
// as its sequel, and a model with a state has streams. Throws InputError.
Data openModelData(const DataSettings& settings, const std::shared_ptr<const Model>& model,
                   const Progress& progress = {});

// Without the input shapes that are meant for the other model alone.
DataSettings meantFor(const Model& model, const Model& other, DataSettings settings);

}  // namespace quantscope

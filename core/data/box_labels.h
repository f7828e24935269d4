#pragma once

#include "core/data/labels.h"

// A detector's labels, for each of the pictures. These throw InputError, without the name of `path`.
namespace quantscope {

LabelFile readCocoLabels(const std::filesystem::path& path, Files pictures, const Model& model);

// `path` is a data.yaml, or the folder of the text files.
LabelFile readYoloLabels(const std::filesystem::path& path, Files pictures, const Model& model);

// The model's number for each class of a data set, by their names; negative for one that the model lacks.
// Empty if either has no names. Throws InputError if they have none in common.
std::map<int64_t, int64_t> matchClasses(const NumberNames& ofData, const ClassNames& ofModel,
                                        std::vector<std::string>& notes);

}  // namespace quantscope

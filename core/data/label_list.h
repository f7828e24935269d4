#pragma once

#include "core/data/labels.h"

// Labels in text files. These throw InputError, without the file's name.
namespace quantscope {

bool headsLabels(std::string_view heading);  // in a file that is known to hold labels

// A list, or a table in which any column may name the sample files.
LabelFile readLabelList(const ByteSource& bytes, Files sampleFiles, const Model& model);

// A table of file and text, as speech data sets have it. None if it is no such table.
std::optional<LabelFile> readTranscripts(const std::filesystem::path& path, Files sampleFiles,
                                         const ClassNames& names);

}  // namespace quantscope

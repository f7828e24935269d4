#pragma once

#include "core/data/model_config.h"
#include "core/data/source.h"

namespace quantscope {

// Labels from text: a list, or a table in which any column may name the sample files. Throws InputError.
std::vector<int64_t> readLabelList(const ByteSource& bytes, Files sampleFiles, const ClassNames& names);

}  // namespace quantscope

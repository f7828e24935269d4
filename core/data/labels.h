#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "core/data/model_config.h"
#include "core/data/source.h"
#include "core/data/table.h"

namespace quantscope {

// Class numbers from a NumPy file (one-hot too) or from text. A text file that names the sample files
// gives their labels in the order of `sampleFiles`. Throws InputError, without the file's name.
std::vector<int64_t> readLabels(const std::filesystem::path& path, Files sampleFiles,
                                const ClassNames& names);

bool isLabelHeading(std::string_view heading);

// Throws InputError that names the line.
int64_t labelAt(const TableRow& row, size_t column);

}  // namespace quantscope

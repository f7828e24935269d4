#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/data/model_config.h"
#include "core/data/source.h"
#include "core/data/table.h"

namespace quantscope {

// Class numbers from a NumPy file (one-hot or names too) or from text. A text file that names the sample
// files gives their labels in the order of `sampleFiles`. Throws InputError, without the file's name.
std::vector<int64_t> readLabels(const std::filesystem::path& path, Files sampleFiles,
                                const ClassNames& names);

bool isLabelHeading(std::string_view heading);

// The class that each label stands for, if any. Labels that are all names of the model's classes mean those,
// even where the names are numbers; otherwise a number is a class number.
using Classes = std::vector<std::optional<int64_t>>;
Classes classesOf(std::span<const std::string> labels, const ClassNames& names);

// The same for a table's column, or none and a note. Calibration needs no labels, so those that cannot be
// used are no reason to refuse the samples.
std::vector<int64_t> usableLabels(std::span<const std::string> labels, std::span<const int64_t> lines,
                                  const ClassNames& names, std::vector<std::string>& notes);

// Throws InputError that names the line.
int64_t labelAt(const TableRow& row, size_t column);

}  // namespace quantscope

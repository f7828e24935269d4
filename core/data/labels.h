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

// What a file or a folder of labels holds.
struct LabelFile {
  std::filesystem::path path;
  Labels labels;
  std::vector<int64_t> lines;                // of the labels, in a table
  std::vector<std::filesystem::path> files;  // that were read beside `path`
  std::vector<std::string> notes;
};

// From a NumPy file, a table, COCO's JSON, a folder of YOLO's files or a data.yaml. Labels that name the
// sample files come in the order of `sampleFiles`. Throws InputError, without the file's name, also if they
// cannot be this model's.
LabelFile readLabels(const std::filesystem::path& path, Files sampleFiles, const Model& model);

bool isLabelHeading(std::string_view heading);

// The class that each label stands for, if any. Labels that are all names of the model's classes mean those,
// even where the names are numbers; otherwise a number is a class number.
using Classes = std::vector<std::optional<int64_t>>;
Classes classesOf(std::span<const std::string> labels, const ClassNames& names);

// The cells of a column as classes, or else as measurements, or else as lists such as "cat;dog" and
// "[0, 1, 1]". It ends before the first cell that cannot be read so.
Labels labelsInCells(std::span<const std::string> cells, const ClassNames& names);

// All of those, or none and a note. Calibration needs no labels, so those that cannot be used are no reason
// to refuse the samples.
Labels usableLabels(std::span<const std::string> cells, std::span<const int64_t> lines,
                    const ClassNames& names, std::vector<std::string>& notes);

}  // namespace quantscope

#pragma once

#include "core/data/listing.h"
#include "core/data/model_config.h"

// A data set as Ultralytics' data.yaml describes it. Its `download` is never run. These throw InputError,
// without the file's name.
namespace quantscope {

bool isDataSet(const std::filesystem::path& path);  // by its name

// The pictures of `val` for a request that evaluates, and else those of `train`.
Listing listDataSet(const std::filesystem::path& path, const ReadRequest& request);

struct DataSetClasses {
  NumberNames names;  // may be empty
  bool hasKeypoints = false;
};
DataSetClasses readDataSetClasses(const std::filesystem::path& path);

// A list of names or a map of them by number, in YAML or as Python prints it.
NumberNames parseClassNames(const std::string& text);

}  // namespace quantscope

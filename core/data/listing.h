#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "core/data/cut.h"
#include "core/data/readers.h"

namespace quantscope {

struct FileKind {
  std::string_view extensions;  // in lower case, between spaces
  SampleFile (*read)(const std::filesystem::path&, const ReadRequest&);
  Holds holds = Holds::Samples;
  bool needsShape = false;  // the file has no shape of its own, so the settings' input shapes count
};

// The sample files at a path, all of one kind.
struct Listing {
  FileKind kind;
  std::vector<std::filesystem::path> files;  // in natural order: 2 comes before 10
  std::vector<int64_t> classes;              // empty, or for each file its subfolder's
  std::vector<std::string> notes;
};

// Leaves out hidden files and `labels`. Throws InputError, without the path, if there are no samples.
Listing listSamples(const std::filesystem::path& path, const std::filesystem::path& labels,
                    const Progress& progress);

}  // namespace quantscope

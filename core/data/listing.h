#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/data/source.h"

namespace quantscope {

struct FileKind {
  std::string_view extensions;  // in lower case, between spaces
  DataKind kind;
  Source (*source)(Files, const ReadRequest&);
  bool needsShape = false;  // the file has no shape of its own, so the settings' input shapes count
};

// The sample files at a path, all of one kind.
struct Listing {
  FileKind kind;
  std::vector<std::filesystem::path> files;  // in natural order: 2 comes before 10
  std::vector<int64_t> classes;              // empty, or for each file its subfolder's
  std::vector<std::string> notes;
  int64_t countedClasses = 0;  // the number of subfolders, if only their order tells their classes
  std::filesystem::path root;  // where the files lie, if the path only describes them
};

// Leaves out hidden files and the labels. Throws InputError, without the path, if there are no samples.
Listing listSamples(const std::filesystem::path& path, const ReadRequest& request);

// Whether the name's ending is that of a kind of samples.
bool isSampleFile(const std::filesystem::path& path);
bool isPictureFile(const std::filesystem::path& path);
std::vector<std::string_view> sampleExtensions();  // those endings, without the dot

// A folder's visible files and folders, each in natural order. Throws InputError.
struct FolderEntries {
  std::vector<std::filesystem::path> files;
  std::vector<std::filesystem::path> folders;
};
FolderEntries entriesOf(const std::filesystem::path& folder, const Progress& progress = {});

}  // namespace quantscope

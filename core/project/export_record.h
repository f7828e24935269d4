#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "core/base/progress.h"

namespace quantscope {

// The hashes of the files that exports wrote into a folder, kept in a hidden file there. Where we choose the
// names, and not the user, only this proves that replacing a file loses nothing.
class ExportRecord {
 public:
  static constexpr const char* kFileName = ".quantscope-export.json";

  explicit ExportRecord(std::filesystem::path folder);  // empty where there is no record

  // These take files within the folder. The first throws InputError unless one is absent, or as it was
  // written.
  void requireReplaceable(const std::filesystem::path& file, const Progress& progress) const;
  bool lists(const std::filesystem::path& file) const { return hashes_.contains(nameOf(file)); }
  bool isAsWritten(const std::filesystem::path& file, const Progress& progress) const;
  void add(const std::filesystem::path& file, const Progress& progress);

  void save() const;

 private:
  std::string nameOf(const std::filesystem::path& file) const;

  std::filesystem::path folder_;
  std::map<std::string, std::string> hashes_;
};

}  // namespace quantscope

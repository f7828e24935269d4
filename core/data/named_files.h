#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace quantscope {

// Finds the rows of a label file that name a sample's file: by any ending of its path, with or without its
// extension, and as another system would spell it.
class NamedFiles {
 public:
  void add(std::string_view name, size_t row);
  std::span<const size_t> rowsNaming(const std::filesystem::path& file) const;

  // The one row of each file. Throws InputError if a file has none, if its rows are not `alike`, or if two
  // files share one. `lineOf` gives a row's line.
  std::vector<size_t> rowsOf(std::span<const std::filesystem::path> files,
                             const std::function<int64_t(size_t row)>& lineOf,
                             const std::function<bool(size_t, size_t)>& alike) const;

 private:
  std::unordered_map<std::string, std::vector<size_t>> rows_;
  std::vector<std::pair<size_t, std::string>> names_;
};

}  // namespace quantscope

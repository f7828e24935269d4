#pragma once

#include <filesystem>
#include <vector>

namespace quantscope {

// Lets an export be taken back while it is verified. The model at `path` and its data files, if there
// are any, are held under hidden second names, which copies nothing. Unless keep() is called, they are
// put back and the new files are removed.
class ExportRollback {
 public:
  explicit ExportRollback(const std::filesystem::path& path);
  ExportRollback(const ExportRollback&) = delete;
  ExportRollback& operator=(const ExportRollback&) = delete;
  ~ExportRollback();

  // False also on a file system without hard links.
  bool holdsEarlierExport() const { return !held_.empty(); }

  void wrote(std::vector<std::filesystem::path> files) { written_ = std::move(files); }
  void keep() { written_.clear(); }

 private:
  struct Held {
    std::filesystem::path file;
    std::filesystem::path secondName;
  };

  bool replaces_ = false;
  std::vector<Held> held_;
  std::vector<std::filesystem::path> written_;
};

}  // namespace quantscope

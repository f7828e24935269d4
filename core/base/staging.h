#pragma once

#include <filesystem>
#include <memory>
#include <vector>

namespace quantscope {

// A hidden folder beside a destination, where its files are written and checked before they take their
// places. It goes with this object; one whose process was killed goes when the destination is next staged.
class Staging {
 public:
  explicit Staging(const std::filesystem::path& destination);  // throws InputError
  ~Staging();

  const std::filesystem::path& path() const { return path_; }  // has the destination's name

  // Moves the file at path() onto the destination, and before it these companions beside that, where they
  // replace nothing. Returns the new places, the destination first. Throws Error, with nothing changed.
  std::vector<std::filesystem::path> commit(const std::vector<std::filesystem::path>& companions = {});

  // The same for a folder at path(), which takes the place of an earlier one at once, and its permissions.
  void commitFolder();

 private:
  struct Folder;

  std::filesystem::path destination_;
  std::filesystem::path replaced_;  // the destination, links resolved
  std::unique_ptr<Folder> folder_;
  std::filesystem::path path_;
};

}  // namespace quantscope

#include "core/export/rollback.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "core/model/model.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

// Data files come first, so that the model is put back only once they are.
std::vector<fs::path> filesOfModel(const fs::path& path) {
  std::vector<fs::path> files;
  try {
    files = readModel(path)->dataFiles;
  } catch (const InputError&) {
    files.clear();  // what is no model has no data files
  }
  files.push_back(path);
  return files;
}

}  // namespace

ExportRollback::ExportRollback(const fs::path& path) {
  std::error_code problem;
  replaces_ = fs::is_regular_file(path, problem);
  if (!replaces_) return;
  for (const fs::path& name : filesOfModel(path)) {
    const fs::path file = fs::canonical(name, problem);
    const fs::path secondName =
        file.parent_path() / fmt::format(".quantscope-{:08x}", std::random_device()());
    if (!problem) fs::create_hard_link(file, secondName, problem);
    if (!problem) held_.push_back({file, secondName});
  }
}

ExportRollback::~ExportRollback() {
  std::error_code problem;
  // Where the earlier export could not be held, the new one is better than none.
  if (!written_.empty() && (holdsEarlierExport() || !replaces_)) {
    for (const Held& held : held_) fs::rename(held.secondName, held.file, problem);
    for (const fs::path& name : written_) {
      const fs::path file = fs::canonical(name, problem);
      if (std::ranges::find(held_, file, &Held::file) == held_.end()) fs::remove(file, problem);
    }
  }
  for (const Held& held : held_) fs::remove(held.secondName, problem);
}

}  // namespace quantscope

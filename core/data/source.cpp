#include "core/data/source.h"

#include <sys/stat.h>

namespace quantscope {

namespace fs = std::filesystem;

Source fileSource(Files files, Holds holds,
                  std::function<SampleFile(const fs::path&, const Progress&)> read) {
  Source source{holds};
  for (size_t file = 0; file < files.size(); ++file) source.parts.push_back({file});
  source.open = [paths = std::make_shared<const std::vector<fs::path>>(files.begin(), files.end()),
                 read = std::move(read)](const std::vector<size_t>&, const Progress&) -> Source::Reader {
    return [paths, read](size_t part, const Progress& progress) { return read((*paths)[part], progress); };
  };
  return source;
}

Fingerprint versionOf(const fs::path& file) {
  struct stat status{};
  ::stat(file.c_str(), &status);
  // A copy may keep the time of modification, but nothing keeps that of the last change.
  return fingerprint(status.st_dev, status.st_ino, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

}  // namespace quantscope

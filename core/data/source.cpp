#include "core/data/source.h"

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

}  // namespace quantscope

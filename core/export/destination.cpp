#include "core/export/destination.h"

#include <fmt/format.h>

#include <QFileInfo>
#include <set>

#include "core/base/text.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

fs::path resolved(const fs::path& path) {
  std::error_code problem;
  const fs::path real = fs::weakly_canonical(fs::absolute(path), problem);
  return problem ? fs::absolute(path) : real;
}

// Models, plans and PDFs are never samples, so they may be written beside them again and again.
void refuseIfAmong(const fs::path& path, const fs::path& samples) {
  static const std::set<std::string> kNoSamples{".onnx", ".json", ".pdf"};
  refuseIfSame(path, samples, "samples");
  std::error_code problem;
  if (!fs::exists(path, problem)) return;
  const auto options =
      fs::directory_options::follow_directory_symlink | fs::directory_options::skip_permission_denied;
  for (fs::recursive_directory_iterator entry(samples, options, problem), end; entry != end;
       entry.increment(problem)) {
    if (!kNoSamples.contains(lowercase(entry->path().extension().string())))
      refuseIfSame(path, *entry, "samples");
  }
}

void checkWritable(const fs::path& path) {
  const fs::path folder = resolved(path).parent_path();
  std::error_code missing;
  const fs::file_status status = fs::status(path, missing);
  const char* problem = fs::is_directory(status)                             ? "it is a folder"
                        : fs::exists(status) && !fs::is_regular_file(status) ? "it is no regular file"
                        : !fs::is_directory(folder, missing)                 ? "its folder does not exist"
                        : !QFileInfo(folder).isWritable()                    ? "its folder is not writable"
                                                                             : nullptr;
  if (problem) throw InputError(fmt::format("Cannot write {}: {}.", path.string(), problem));
}

}  // namespace

bool isSameFile(const fs::path& a, const fs::path& b) {
  std::error_code missing;
  return !a.empty() && !b.empty() && (fs::equivalent(a, b, missing) || resolved(a) == resolved(b));
}

void refuseIfSame(const fs::path& path, const fs::path& input, std::string_view what) {
  if (isSameFile(path, input))
    throw InputError(fmt::format("{} holds {}, and inputs are never overwritten. Choose another name.",
                                 path.string(), what));
}

void checkDestination(const fs::path& path, const Model& model, const DataSettings& data) {
  refuseIfSame(path, model.path, "the source model");
  for (const fs::path& file : model.dataFiles) refuseIfSame(path, file, "the source model's weights");
  refuseIfSame(path, data.labels, "the labels");
  refuseIfAmong(path, data.samples);
  refuseIfAmong(path, data.evaluation);
  checkWritable(path);
}

}  // namespace quantscope

#include "core/export/destination.h"

#include <fmt/format.h>

#include <QFileInfo>
#include <array>

#include "core/base/error.h"
#include "core/model/model_folder.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

// They are read for the model's kind and classes, whatever the samples are.
constexpr std::array kConfigurations{"config.json", "generation_config.json", "preprocessor_config.json",
                                     "tokenizer.json"};

fs::path resolved(const fs::path& path) {
  std::error_code problem;
  const fs::path real = fs::weakly_canonical(fs::absolute(path), problem);
  return problem ? fs::absolute(path) : real;
}

// What does not exist yet is no sample, which spares a look at each of many files.
void refuseIfAmong(const fs::path& path, const Samples* samples) {
  std::error_code missing;
  if (!samples || !fs::exists(path, missing)) return;
  for (const fs::path& file : samples->files) {
    if (fs::equivalent(path, file, missing))
      refuseIfSame(path, file, "samples, their labels or their preprocessing");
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

bool liesIn(const fs::path& path, const fs::path& folder) {
  const fs::path way = resolved(path).lexically_relative(resolved(folder));
  return !way.empty() && *way.begin() != "..";
}

bool isSameFile(const fs::path& a, const fs::path& b) {
  std::error_code missing;
  return !a.empty() && !b.empty() && (fs::equivalent(a, b, missing) || resolved(a) == resolved(b));
}

void refuseIfSame(const fs::path& path, const fs::path& input, std::string_view what) {
  if (isSameFile(path, input))
    throw InputError(fmt::format("{} holds {}, and inputs are never overwritten. Choose another name.",
                                 path.string(), what));
}

void checkDestination(const fs::path& path, const Model& model, const Data& data) {
  refuseIfSame(path, model.path, "the source model");
  for (const fs::path& file : model.dataFiles) refuseIfSame(path, file, "the source model's weights");
  for (const char* name : kConfigurations)
    refuseIfSame(path, companionFile(model.path, name), "the model's configuration");
  refuseIfAmong(path, data.calibration.get());
  if (data.evaluation != data.calibration) refuseIfAmong(path, data.evaluation.get());
  checkWritable(path);
}

}  // namespace quantscope

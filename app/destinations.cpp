#include "app/destinations.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "core/base/text.h"

namespace quantscope::cli {
namespace {

namespace fs = std::filesystem;

fs::path resolved(const fs::path& path) {
  std::error_code problem;
  const fs::path real = fs::weakly_canonical(fs::absolute(path), problem);
  return problem ? fs::absolute(path) : real;
}

bool isSameFile(const fs::path& a, const fs::path& b) {
  std::error_code missing;
  return !a.empty() && !b.empty() && (fs::equivalent(a, b, missing) || resolved(a) == resolved(b));
}

// Models, plans and PDFs are never samples, so they may be written beside them again and again.
bool isAmongSamples(const fs::path& file, const fs::path& folder) {
  static const std::set<std::string> kNoSamples{".onnx", ".json", ".pdf"};
  std::error_code missing;
  if (!fs::is_directory(folder, missing) || !fs::exists(file, missing)) return false;
  return !kNoSamples.contains(lowercase(file.extension().string())) &&
         *resolved(file).lexically_relative(resolved(folder)).begin() != "..";
}

void checkWritable(const fs::path& path) {
  const fs::path folder = resolved(path).parent_path();
  std::error_code missing;
  const fs::file_status status = fs::status(path, missing);
  const char* problem = fs::is_directory(status)                             ? "it is a folder"
                        : fs::exists(status) && !fs::is_regular_file(status) ? "it is no regular file"
                        : !fs::is_directory(folder, missing)                 ? "its folder does not exist"
                        : access(folder.c_str(), W_OK) != 0                  ? "its folder is not writable"
                                                                             : nullptr;
  if (problem) throw InputError(fmt::format("Cannot write {}: {}.", path.string(), problem));
}

// What the command reads at that path; null if nothing.
const char* inputAt(const fs::path& path, const Arguments& arguments, const Model& model,
                    const DataSettings& data) {
  const auto same = [&](const fs::path& input) { return isSameFile(path, input); };
  if (model.isStoredAt(path) || std::ranges::any_of(arguments.models, same)) return "the source model";
  if (same(arguments.plan.file)) return "the plan that --plan reads";
  if (same(data.labels)) return "the labels";
  for (const fs::path& samples : {data.samples, data.evaluation}) {
    if (same(samples) || isAmongSamples(path, samples)) return "samples";
  }
  return nullptr;
}

std::string distinctName(const fs::path& model, const std::vector<fs::path>& models,
                         std::set<std::string>& taken) {
  std::string stem = model.stem().string();
  if (std::ranges::count(models, model.filename(), &fs::path::filename) > 1) {
    stem = fs::absolute(model).lexically_normal().parent_path().filename().string() + "-" + stem;
  }
  std::string name = stem + model.extension().string();
  for (int copy = 2; !taken.insert(lowercase(name)).second; ++copy) {
    name = fmt::format("{}-{}{}", stem, copy, model.extension().string());
  }
  return name;
}

}  // namespace

std::vector<fs::path> exportPaths(const Arguments& arguments) {
  const fs::path& out = arguments.exportTo;
  std::vector<fs::path> paths(arguments.models.size(), out);
  std::error_code problem;
  if (out.empty() || (paths.size() == 1 && out.has_filename() && !fs::is_directory(out, problem)))
    return paths;

  if (out.extension() == ".onnx" && !fs::is_directory(out, problem)) {
    throw InputError(
        fmt::format("With several models, -o names a folder, not a file such as {}.", out.string()));
  }
  fs::create_directories(out, problem);
  if (problem)
    throw InputError(fmt::format("Cannot make the folder {}: {}.", out.string(), problem.message()));
  std::set<std::string> taken;
  for (size_t i = 0; i < paths.size(); ++i)
    paths[i] /= distinctName(arguments.models[i], arguments.models, taken);
  return paths;
}

void checkDestinations(const Arguments& arguments, const fs::path& exportPath, const Model& model,
                       const DataSettings& data) {
  std::vector<fs::path> outputs = arguments.reports;
  outputs.insert(outputs.end(), {exportPath, arguments.plan.saveTo});
  std::erase(outputs, fs::path());
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    if (const char* input = inputAt(*output, arguments, model, data)) {
      throw InputError(fmt::format("{} holds {}, and inputs are never overwritten. Choose another name.",
                                   output->string(), input));
    }
    if (std::any_of(outputs.begin(), output,
                    [&](const fs::path& other) { return isSameFile(*output, other); })) {
      throw InputError(fmt::format("{} is named for two outputs. Give each its own file.", output->string()));
    }
    checkWritable(*output);
  }
}

}  // namespace quantscope::cli

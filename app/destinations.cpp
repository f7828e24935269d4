#include "app/destinations.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/export/destination.h"

namespace quantscope::cli {
namespace {

namespace fs = std::filesystem;

std::string distinctName(const fs::path& model, const std::vector<fs::path>& models,
                         std::set<std::string>& taken) {
  std::string stem = model.stem().string();
  if (std::ranges::count(models, model.filename(), &fs::path::filename) > 1) {
    stem = model.parent_path().filename().string() + "-" + stem;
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
  std::vector<fs::path> models;
  for (const fs::path& given : arguments.models) {
    const fs::path whole = fs::absolute(given).lexically_normal();
    models.push_back(whole.has_filename() ? whole : whole.parent_path());  // a folder may end in a slash
  }
  std::set<std::string> taken;
  for (size_t i = 0; i < paths.size(); ++i) paths[i] /= distinctName(models[i], models, taken);
  return paths;
}

void checkDestinations(const Arguments& arguments, const std::vector<fs::path>& outputs, const Model& model,
                       const Data& data) {
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    for (const fs::path& source : arguments.models) refuseIfSame(*output, source, "the source model");
    refuseIfSame(*output, arguments.plan.file, "the plan that --plan reads");
    checkDestination(*output, model, data);
    if (std::any_of(outputs.begin(), output,
                    [&](const fs::path& other) { return isSameFile(*output, other); }))
      throw InputError(fmt::format("{} is named for two outputs. Give each its own file.", output->string()));
  }
}

}  // namespace quantscope::cli

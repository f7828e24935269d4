#include "core/data/data_set.h"

#include <yaml-cpp/yaml.h>

#include "core/base/parse.h"
#include "core/data/input_roles.h"
#include "core/data/text_table.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

YAML::Node parseYaml(const std::string& text) {
  try {
    return YAML::Load(text);
  } catch (const YAML::Exception& error) {
    throw InputError(fmt::format("Line {} is not valid YAML: {}.", error.mark.line + 1, error.msg));
  }
}

[[noreturn]] void refuseNode(const YAML::Node& node, const std::string& cause) {
  throw InputError(fmt::format("Line {} {}.", node.Mark().line + 1, cause));
}

// Under any of these keys, in any letter case. Null if it is absent.
YAML::Node memberOf(const YAML::Node& root, std::string_view keys) {
  if (!root.IsMap()) throw InputError("It is no data set, which has the keys train, val and names.");
  for (const auto& entry : root) {
    if (isNamed(entry.first.Scalar(), keys)) return entry.second;
  }
  return {};
}

NumberNames namesIn(const YAML::Node& node) {
  if (node.IsScalar())
    refuseNode(node, "should hold a list of the classes' names, or a map of them by number");
  NumberNames names;
  for (const auto& entry : node) {
    const YAML::Node name = node.IsMap() ? entry.second : static_cast<const YAML::Node&>(entry);
    const auto number = node.IsMap() ? parseNumber<uint32_t>(entry.first.Scalar()) : names.size();
    if (!number || !name.IsScalar()) refuseNode(name, "should hold a class's name, under its number from 0");
    if (!names.emplace(*number, name.Scalar()).second)
      refuseNode(name, fmt::format("names class {} again", *number));
  }
  return names;
}

fs::path portablePath(std::string_view text) {
  std::string path(trimmed(text));
  std::ranges::replace(path, '\\', '/');
  return path;
}

// `path` counts from a folder in Ultralytics' own settings, or is that of another machine; and Roboflow
// starts its entries with a ../ too many. So an entry is also looked for beside the file.
fs::path locate(const YAML::Node& entry, const fs::path& file, const fs::path& root) {
  const fs::path folder = file.parent_path();
  const fs::path given = portablePath(entry.Scalar());
  if (given.empty()) refuseNode(entry, "should name a folder of pictures, or a list of them");
  const fs::path below = given.string().starts_with("../") ? fs::path(given.string().substr(3)) : given;
  for (const fs::path& place :
       {folder / root / given, folder / root.filename() / given, folder / below, folder / given}) {
    if (std::error_code ignored; fs::exists(place, ignored)) return place.lexically_normal();
  }
  refuseNode(entry, fmt::format("names {}, which does not exist",
                                (folder / root / given).lexically_normal().string()));
}

std::vector<fs::path> picturesListedIn(const fs::path& list, const fs::path& folder) {
  std::vector<fs::path> pictures;
  const std::string text = readText(list);
  int64_t number = 0;
  for (const std::string_view line : split(text, "\n")) {
    ++number;
    const fs::path given = portablePath(line);
    if (given.empty()) continue;
    std::error_code ignored;
    const bool isBeside = fs::exists(list.parent_path() / given, ignored);
    pictures.push_back(((isBeside ? list.parent_path() : folder) / given).lexically_normal());
    if (!fs::is_regular_file(pictures.back(), ignored))
      throw InputError(fmt::format("Line {} names {}, which does not exist.", number, given.string()));
  }
  if (pictures.empty()) throw InputError("It names no picture.");
  return pictures;
}

Listing listEntry(const fs::path& place, const fs::path& folder, const ReadRequest& request) {
  if (isDataSet(place)) throw InputError("A data set cannot name another.");
  if (!isNamed(place.extension().string(), ".txt")) return listSamples(place, request);
  const std::vector<fs::path> pictures = picturesListedIn(place, folder);
  if (isDataSet(pictures.front())) throw InputError("A data set cannot name another.");
  return {listSamples(pictures.front(), request).kind, pictures};
}

}  // namespace

bool isDataSet(const fs::path& path) {
  return isNamed(path.extension().string(), ".yaml .yml");
}

Listing listDataSet(const fs::path& path, const ReadRequest& request) {
  const YAML::Node root = parseYaml(readText(path));
  const bool trains = !request.evaluates && !memberOf(root, "train").IsNull();
  const YAML::Node split = memberOf(root, trains ? "train" : "val valid validation");
  const std::vector<YAML::Node> entries =
      split.IsSequence() ? split.as<std::vector<YAML::Node>>() : std::vector{split};
  if (split.IsNull() || entries.empty())
    throw InputError(
        fmt::format("It has no \"{}\" that names a folder of pictures.", trains ? "train" : "val"));
  Listing all;
  for (const YAML::Node& entry : entries) {
    const fs::path place = locate(entry, path, portablePath(memberOf(root, "path").Scalar()));
    const Listing one =
        reading("samples", place, [&] { return listEntry(place, path.parent_path(), request); });
    if (one.kind.kind != DataKind::Images)
      refuseNode(entry, "names " + place.string() + ", which holds no pictures");
    all.kind = one.kind;
    all.files.insert(all.files.end(), one.files.begin(), one.files.end());
    all.notes.insert(all.notes.end(), one.notes.begin(), one.notes.end());
    if (all.root.empty()) all.root = one.files.front().parent_path();
  }
  return all;
}

DataSetClasses readDataSetClasses(const fs::path& path) {
  const YAML::Node root = parseYaml(readText(path));
  const DataSetClasses classes{namesIn(memberOf(root, "names")), !memberOf(root, "kpt_shape").IsNull()};
  if (const YAML::Node count = memberOf(root, "nc");
      count.IsScalar() && !classes.names.empty() &&
      parseNumber<size_t>(count.Scalar()) != classes.names.size())
    refuseNode(count,
               fmt::format("gives nc as {}, and there are {} names", count.Scalar(), classes.names.size()));
  return classes;
}

NumberNames parseClassNames(const std::string& text) {
  return namesIn(parseYaml(text));
}

}  // namespace quantscope

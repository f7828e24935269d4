#include "core/project/folder_layout.h"

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "core/base/atomic_file.h"
#include "core/data/byte_source.h"
#include "core/data/input_roles.h"
#include "core/data/source.h"
#include "core/export/destination.h"
#include "core/precision/conversion.h"
#include "core/project/browser_settings.h"
#include "core/project/export_record.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

// By content, since the source may be a link into a hub's cache, and read-only.
void copyCompanion(const fs::path& from, const fs::path& to) {
  const ByteSource bytes = reading("file", from, [&] { return fileBytes(from); });
  fs::create_directories(to.parent_path());
  AtomicFile file(to);
  constexpr int64_t kPieceBytes = 1 << 20;
  for (int64_t offset = 0; offset < bytes.size; offset += kPieceBytes)
    file.write(bytes.text(offset, kPieceBytes));
  file.commit();
}

ModelFolder sourceOf(const Project& project) {
  if (project.folder) return *project.folder;
  const fs::path model = fs::absolute(project.members.front().model->path).lexically_normal();
  const fs::path root =
      model.parent_path().filename() == "onnx" ? model.parent_path().parent_path() : model.parent_path();
  return {root, {model.lexically_relative(root)}};
}

// A configuration that cannot be read is copied as it is.
bool isForBrowsers(const fs::path& config) {
  const auto settings = nlohmann::json::parse(std::ifstream(config), nullptr, false);
  return settings.contains(kBrowserSettings) && settings[kBrowserSettings].is_object();
}

}  // namespace

StagedFolder::StagedFolder(const Project& project, const fs::path& destination)
    : project_(project),
      source_(sourceOf(project)),
      destination_(destination.has_filename() ? destination : destination.parent_path()) {
  if (liesIn(source_.root, destination_)) refuseIfSame(destination_, destination_, "the source models");
  if (destination_.filename() == "." || destination_.filename() == "..")
    throw InputError("The export is a folder of its own. Give it a name.");
  if (std::error_code problem; fs::exists(destination_, problem) && !fs::is_directory(destination_, problem))
    throw InputError(
        fmt::format("{} is a file, and the export is a folder. Choose another name.", destination_.string()));
  placed_.companions = findCompanions(source_, project.members.front().plan.data);
}

void StagedFolder::begin() {
  std::error_code problem;
  fs::create_directories(fs::absolute(destination_).parent_path(), problem);
  staging_.emplace(destination_);
  fs::create_directories(stagedPath());
  for (const fs::path& name : placed_.companions->copied)
    copyCompanion(source_.root / name, stagedPath(name));
}

fs::path StagedFolder::stagedPath(const fs::path& name) const {
  return name.empty() ? staging_->path() : staging_->path() / name;
}

fs::path StagedFolder::sourceNameOf(const Project::Member& member) const {
  return project_.folder ? member.name : source_.models.front();
}

void StagedFolder::refuseIfRead(const fs::path& file) const {
  for (const Project::Member& member : project_.members) checkDestination(file, *member.model, member.data);
  refuseIfSame(file, source_.root / file.lexically_relative(destination_), "a file of the source");
}

Layout::Files StagedFolder::stageAs(const fs::path& name, const Network& network, DataFileName dataFileName,
                                    const Progress& progress) {
  fs::create_directories(stagedPath(name).parent_path());
  Files files = StagedModel(network, stagedPath(name), progress, kSingleFileLimit, dataFileName).commit();
  std::ranges::transform(files, std::back_inserter(placed_.files.emplace_back()), [&](const fs::path& file) {
    return destination_ / file.lexically_relative(stagedPath());
  });
  return files;
}

FolderLayout::FolderLayout(const Project& project, const fs::path& destination, const Progress& progress)
    : StagedFolder(project, destination) {
  for (const fs::path& file : replacedFiles()) refuseIfRead(file);
  checkReplaceable(progress);
  begin();
}

Layout::Files FolderLayout::stage(const Project::Member& member, const Network& network,
                                  const Progress& progress) {
  return stageAs(sourceNameOf(member), network,
                 isForBrowsers(stagedPath("config.json")) ? DataFileName::Underscored : DataFileName::Dotted,
                 progress);
}

std::vector<fs::path> FolderLayout::replacedFiles() const {
  std::vector<fs::path> files;
  if (std::error_code problem; !fs::is_directory(destination(), problem)) return files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(destination())) {
    if ((entry.is_symlink() || !entry.is_directory()) &&
        entry.path() != destination() / ExportRecord::kFileName)
      files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

void FolderLayout::checkReplaceable(const Progress& progress) const {
  const ExportRecord record(destination());
  for (const fs::path& file : replacedFiles()) {
    record.requireReplaceable(file, progress);
    const fs::path name = file.lexically_relative(destination());
    if (name.extension() == ".onnx" && std::ranges::count(source().models, name) == 0) {
      throw InputError(
          fmt::format("{} holds {}, which is the export of another model and would be lost. Move it away, or "
                      "choose a new folder.",
                      destination().string(), name.string()));
    }
  }
}

Layout::Placed FolderLayout::commit(const Progress& progress) {
  if (const fs::path file = stagedPath("config.json"); isForBrowsers(file)) {
    const nlohmann::ordered_json given = readSettings(file);
    nlohmann::ordered_json config = given;
    std::vector<fs::path> models;
    for (const fs::path& name : source().models) models.push_back(stagedPath(name));
    declareDataFiles(config[kBrowserSettings], models);
    if (config != given) writeSettings(file, config);
  }
  ExportRecord record(stagedPath());
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(stagedPath())) {
    if (!entry.is_directory()) record.add(entry, progress);
  }
  record.save();
  checkReplaceable(progress);  // the user may have changed something meanwhile
  commitWhole();
  return placed();
}

nlohmann::ordered_json readSettings(const fs::path& file) {
  if (std::error_code missing; !fs::exists(file, missing)) return nlohmann::ordered_json::object();
  try {
    auto settings = nlohmann::ordered_json::parse(std::ifstream(file));
    if (settings.is_object()) return settings;
    throw InputError(fmt::format("{} holds no object in {{ }}.", file.string()));
  } catch (const nlohmann::json::exception& error) {
    throw InputError(
        fmt::format("{} is no JSON that its library could read. {}", file.string(), error.what()));
  }
}

void writeSettings(const fs::path& file, const nlohmann::ordered_json& settings) {
  writeFileAtomically(file, settings.dump(2) + '\n');
}

std::optional<Network> withFloat16Cache(const Project::Member& member, const Network& network) {
  if (member.plan.precision != Precision::Float16) return std::nullopt;
  std::unordered_set<std::string> ports;
  for (const Port& input : member.model->inputs) {
    if (roleOf(input) == Role::Cache && input.type == ElementType::Float32) ports.insert(input.name);
  }
  for (const Port& output : member.model->outputs) {
    if (output.name.starts_with("present") && output.type == ElementType::Float32) ports.insert(output.name);
  }
  return ports.empty() ? std::nullopt : std::optional(withFloat16Ports(network, ports));
}

}  // namespace quantscope

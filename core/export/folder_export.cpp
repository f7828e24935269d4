#include "core/export/folder_export.h"

#include <fmt/format.h>

#include "core/base/atomic_file.h"
#include "core/base/parse.h"
#include "core/data/byte_source.h"
#include "core/data/listing.h"
#include "core/export/destination.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepestCompanion = 2;

bool liesIn(const fs::path& path, const fs::path& folder) {
  std::error_code ignored;
  const fs::path way = fs::weakly_canonical(fs::absolute(path), ignored)
                           .lexically_relative(fs::weakly_canonical(fs::absolute(folder), ignored));
  return !way.empty() && *way.begin() != "..";
}

// What libraries read beside the weights, and the licence.
bool isCompanion(const fs::path& file) {
  const auto matches = [name = lowercase(file.filename().string())](std::string_view globs) {
    return std::ranges::any_of(split(globs, " "),
                               [&](std::string_view glob) { return matchesGlob(glob, name); });
  };
  return matches(
             "*.json *vocab*.txt merges.txt *.model *.spm *.tiktoken *.codes *.jinja licen?e* notice* "
             "readme.md") &&
         !matches("*.index.json *plan.json");
}

// Folders of samples, and those of models that are not ours, such as an earlier export, are left out.
void addCompanions(const fs::path& folder, int depth, const ModelFolder& source, const DataSettings& data,
                   std::vector<fs::path>& companions) {
  const FolderEntries entries = entriesOf(folder);
  const auto isOurs = [&](const fs::path& name) {
    return liesIn((source.root / name).parent_path(), folder);
  };
  const bool holdsModels = std::ranges::count(entries.files, fs::path(".onnx"), &fs::path::extension) > 0 ||
                           std::ranges::count(entries.folders, fs::path("onnx"), &fs::path::filename) > 0;
  const bool holdsSamples = isSameFile(folder, data.samples) || isSameFile(folder, data.evaluation);
  if (depth > 0 && std::ranges::none_of(source.models, isOurs) && (holdsModels || holdsSamples)) return;
  for (const fs::path& file : entries.files) {
    if (isCompanion(file)) companions.push_back(file.lexically_relative(source.root));
  }
  for (const fs::path& inner : entries.folders) {
    if (depth < kDeepestCompanion) addCompanions(inner, depth + 1, source, data, companions);
  }
}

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

}  // namespace

StagedFolder::StagedFolder(const ModelFolder& source, std::span<const FolderMember> members,
                           const DataSettings& data, const fs::path& destination)
    : destination_(destination.has_filename() ? destination : destination.parent_path()),
      models_(source.models) {
  if (liesIn(source.root, destination_)) refuseIfSame(destination_, destination_, "the source models");
  if (destination_.filename() == "." || destination_.filename() == "..")
    throw InputError("The export is a folder of its own. Give it a name.");
  addCompanions(source.root, 0, source, data, companions_);
  for (const fs::path& file : checkReplaceable()) {
    for (const FolderMember& member : members) checkDestination(file, *member.model, member.data);
    refuseIfSame(file, source.root / file.lexically_relative(destination_), "a file of the source");
  }
  std::error_code problem;
  fs::create_directories(fs::absolute(destination_).parent_path(), problem);
  staging_.emplace(destination_);
  for (const fs::path& name : models_) fs::create_directories(stagedPath(name).parent_path());
  for (const fs::path& name : companions_) copyCompanion(source.root / name, stagedPath(name));
}

fs::path StagedFolder::finalPath(const fs::path& staged) const {
  return destination_ / staged.lexically_relative(staging_->path());
}

bool StagedFolder::wouldHold(const fs::path& path) const {
  return liesIn(path, destination_);
}

std::vector<fs::path> StagedFolder::checkReplaceable() const {
  std::error_code problem;
  if (!fs::exists(destination_, problem)) return {};
  if (!fs::is_directory(destination_, problem))
    throw InputError(
        fmt::format("{} is a file, and the export is a folder. Choose another name.", destination_.string()));
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(destination_)) {
    if (entry.is_directory() && !entry.is_symlink()) continue;
    const std::string name = entry.path().lexically_relative(destination_).string();
    const auto isOfModel = [&](const fs::path& model) {
      return name == model || matchesGlob(model.string() + "*.data", name);
    };
    if (std::ranges::count(companions_, fs::path(name)) == 0 && std::ranges::none_of(models_, isOfModel)) {
      throw InputError(
          fmt::format("{} holds {}, which is no part of an export and would be lost. Choose a new folder.",
                      destination_.string(), name));
    }
    files.push_back(entry.path());
  }
  return files;
}

void StagedFolder::commit() {
  checkReplaceable();
  staging_->commitFolder();
}

ExportedFolder exportFolder(const ModelFolder& source, const FolderPlan& plans, const Workspace& open,
                            const fs::path& destination, Verification verification,
                            const Progress& progress) {
  const std::vector<FolderMember> members = openFolder(source, plans.common.data, progress);
  for (const FolderMember& member : members) checkPlanFits(plans.planFor(member.model->path), *member.model);
  StagedFolder staged(source, members, plans.common.data, destination);
  ExportedFolder result;
  for (const FolderMember& member : members) {
    std::optional<Workspace> own;
    if (member.model->path != open.model().path) own.emplace(member.model, member.data);
    if (member.data.calibration->synthetic && !plans.common.data.samples.empty())
      append(result.warnings, Diagnostic::Kind::Samples, member.data.calibration->notes);
    Exported& exported =
        result.models.emplace_back(exportModel(own ? *own : open, plans.planFor(member.model->path),
                                               staged.stagedPath(member.name), verification, progress));
    if (!exported.verdict.passed()) return result;
    for (fs::path& file : exported.files) file = staged.finalPath(file);
  }
  staged.commit();
  result.isWritten = true;
  return result;
}

}  // namespace quantscope

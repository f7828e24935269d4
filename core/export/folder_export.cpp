#include "core/export/folder_export.h"

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "core/base/atomic_file.h"
#include "core/data/byte_source.h"
#include "core/data/source.h"
#include "core/export/destination.h"
#include "core/export/export_record.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

using Json = nlohmann::ordered_json;

constexpr const char* kBrowserSettings = "transformers.js_config";

Json configurationIn(const fs::path& folder) {
  return Json::parse(std::ifstream(folder / "config.json"), nullptr, false);
}

bool liesIn(const fs::path& path, const fs::path& folder) {
  std::error_code ignored;
  const fs::path way = fs::weakly_canonical(fs::absolute(path), ignored)
                           .lexically_relative(fs::weakly_canonical(fs::absolute(folder), ignored));
  return !way.empty() && *way.begin() != "..";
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
                           const DataSettings& data, const fs::path& destination, const Progress& progress)
    : destination_(destination.has_filename() ? destination : destination.parent_path()),
      models_(source.models) {
  if (liesIn(source.root, destination_)) refuseIfSame(destination_, destination_, "the source models");
  if (destination_.filename() == "." || destination_.filename() == "..")
    throw InputError("The export is a folder of its own. Give it a name.");
  companions_ = findCompanions(source, data);
  for (const fs::path& file : replacedFiles()) {
    replacesAnExport_ = true;
    for (const FolderMember& member : members) checkDestination(file, *member.model, member.data);
    refuseIfSame(file, source.root / file.lexically_relative(destination_), "a file of the source");
  }
  checkReplaceable(progress);
  std::error_code problem;
  fs::create_directories(fs::absolute(destination_).parent_path(), problem);
  staging_.emplace(destination_);
  for (const fs::path& name : models_) fs::create_directories(stagedPath(name).parent_path());
  for (const fs::path& name : companions_.copied) copyCompanion(source.root / name, stagedPath(name));
  if (configurationIn(staging_->path()).contains(kBrowserSettings)) dataFileName_ = DataFileName::Underscored;
}

fs::path StagedFolder::finalPath(const fs::path& staged) const {
  return destination_ / staged.lexically_relative(staging_->path());
}

bool StagedFolder::wouldHold(const fs::path& path) const {
  return liesIn(path, destination_);
}

std::vector<fs::path> StagedFolder::replacedFiles() const {
  std::error_code problem;
  if (!fs::exists(destination_, problem)) return {};
  if (!fs::is_directory(destination_, problem))
    throw InputError(
        fmt::format("{} is a file, and the export is a folder. Choose another name.", destination_.string()));
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(destination_)) {
    if ((entry.is_symlink() || !entry.is_directory()) &&
        entry.path() != destination_ / ExportRecord::kFileName)
      files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

void StagedFolder::checkReplaceable(const Progress& progress) const {
  const ExportRecord record(destination_);
  for (const fs::path& file : replacedFiles()) {
    record.requireReplaceable(file, progress);
    const fs::path name = file.lexically_relative(destination_);
    if (name.extension() == ".onnx" && std::ranges::count(models_, name) == 0) {
      throw InputError(
          fmt::format("{} holds {}, which is the export of another model and would be lost. Move it away, or "
                      "choose a new folder.",
                      destination_.string(), name.string()));
    }
  }
}

// transformers.js fetches as many data files as config.json counts for each model.
void StagedFolder::declareDataFiles() const {
  constexpr const char* kCounts = "use_external_data_format";
  Json config = configurationIn(staging_->path());
  if (!config.contains(kBrowserSettings) || !config[kBrowserSettings].is_object()) return;
  Json counts = Json::object();
  for (const fs::path& model : models_) {
    if (fs::exists(stagedPath(model.string() + "_data"))) counts[model.filename().string()] = 1;
  }
  Json& settings = config[kBrowserSettings];
  if (counts.empty() && settings.erase(kCounts) == 0) return;
  if (!counts.empty()) settings[kCounts] = counts;
  writeFileAtomically(stagedPath("config.json"), config.dump(2) + '\n');
}

void StagedFolder::commit(const Progress& progress) {
  declareDataFiles();
  ExportRecord record(staging_->path());
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(staging_->path())) {
    if (!entry.is_directory()) record.add(entry, progress);
  }
  record.save();
  checkReplaceable(progress);  // the user may have changed something meanwhile
  staging_->commitFolder();
}

ExportedFolder exportFolder(const ModelFolder& source, const FolderPlan& plans, const Workspace& open,
                            const fs::path& destination, Verification verification,
                            const Progress& progress) {
  const std::vector<FolderMember> members = openFolder(source, plans.common.data, progress);
  for (const FolderMember& member : members) checkPlanFits(plans.planFor(member.model->path), *member.model);
  StagedFolder staged(source, members, plans.common.data, destination, progress);
  ExportedFolder result{.warnings = plans.strayEntries(source), .companions = staged.companions()};
  for (const FolderMember& member : members) {
    std::optional<Workspace> own;
    if (member.model->path != open.model().path) own.emplace(member.model, member.data);
    if (member.data.calibration->synthetic && !plans.common.data.samples.empty())
      append(result.warnings, Diagnostic::Kind::Samples, member.data.calibration->notes);
    Exported& exported = result.models.emplace_back(
        StagedExport(own ? *own : open, plans.planFor(member.model->path), staged.stagedPath(member.name),
                     verification, progress, staged.dataFileName())
            .commit());
    if (!exported.verdict.passed()) return result;
    for (fs::path& file : exported.files) file = staged.finalPath(file);
  }
  // A cancelled verification keeps the files.
  staged.commit(verification == Verification::Optional ? Progress() : progress);
  result.isWritten = true;
  return result;
}

}  // namespace quantscope


#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "core/base/atomic_file.h"
#include "core/base/staging.h"
#include "core/data/byte_source.h"
#include "core/data/source.h"
#include "core/export/destination.h"
#include "core/model/network_writer.h"
#include "core/project/export_record.h"
#include "core/project/layout.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

using Json = nlohmann::ordered_json;

constexpr const char* kBrowserSettings = "transformers.js_config";

Json configurationIn(const fs::path& folder) {
  return Json::parse(std::ifstream(folder / "config.json"), nullptr, false);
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

class FolderLayout : public Layout {
 public:
  FolderLayout(const Project& project, const fs::path& destination, const Progress& progress);

  Files stage(const Project::Member& member, const Network& network, const Progress& progress) override;
  Placed commit(const Progress& progress) override;

  const fs::path& destination() const override { return destination_; }
  bool replacesAnExport() const override { return !replacedFiles().empty(); }

 private:
  fs::path stagedPath(const fs::path& name) const { return staging_->path() / name; }
  std::vector<fs::path> replacedFiles() const;
  void checkReplaceable(const Progress& progress) const;
  void declareDataFiles() const;

  fs::path destination_;
  std::vector<fs::path> models_;  // relative
  DataFileName dataFileName_ = DataFileName::Dotted;
  std::optional<Staging> staging_;
  Placed placed_;
};

FolderLayout::FolderLayout(const Project& project, const fs::path& destination, const Progress& progress)
    : destination_(destination.has_filename() ? destination : destination.parent_path()),
      models_(project.folder->models) {
  const ModelFolder& source = *project.folder;
  if (liesIn(source.root, destination_)) refuseIfSame(destination_, destination_, "the source models");
  if (destination_.filename() == "." || destination_.filename() == "..")
    throw InputError("The export is a folder of its own. Give it a name.");
  placed_.companions = findCompanions(source, project.members.front().plan.data);
  for (const fs::path& file : replacedFiles()) {
    for (const Project::Member& member : project.members) checkDestination(file, *member.model, member.data);
    refuseIfSame(file, source.root / file.lexically_relative(destination_), "a file of the source");
  }
  checkReplaceable(progress);
  std::error_code problem;
  fs::create_directories(fs::absolute(destination_).parent_path(), problem);
  staging_.emplace(destination_);
  for (const fs::path& name : models_) fs::create_directories(stagedPath(name).parent_path());
  for (const fs::path& name : placed_.companions->copied) copyCompanion(source.root / name, stagedPath(name));
  if (configurationIn(staging_->path()).contains(kBrowserSettings)) dataFileName_ = DataFileName::Underscored;
}

Layout::Files FolderLayout::stage(const Project::Member& member, const Network& network,
                                  const Progress& progress) {
  Files files =
      StagedModel(network, stagedPath(member.name), progress, kSingleFileLimit, dataFileName_).commit();
  std::ranges::transform(files, std::back_inserter(placed_.files.emplace_back()), [&](const fs::path& file) {
    return destination_ / file.lexically_relative(staging_->path());
  });
  return files;
}

std::vector<fs::path> FolderLayout::replacedFiles() const {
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

void FolderLayout::checkReplaceable(const Progress& progress) const {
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
void FolderLayout::declareDataFiles() const {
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

Layout::Placed FolderLayout::commit(const Progress& progress) {
  declareDataFiles();
  ExportRecord record(staging_->path());
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(staging_->path())) {
    if (!entry.is_directory()) record.add(entry, progress);
  }
  record.save();
  checkReplaceable(progress);  // the user may have changed something meanwhile
  staging_->commitFolder();
  return placed_;
}

}  // namespace

std::unique_ptr<Layout> folderLayout(const Project& project, const fs::path& folder,
                                     const Progress& progress) {
  return std::make_unique<FolderLayout>(project, folder, progress);
}

}  // namespace quantscope

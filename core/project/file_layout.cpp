#include <fmt/format.h>

#include "core/export/destination.h"
#include "core/model/network_writer.h"
#include "core/project/export_record.h"
#include "core/project/layout.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> dataFilesOf(const fs::path& model) {
  try {
    return readModel(model)->dataFiles;
  } catch (const InputError&) {
    return {};  // what is no model has none
  }
}

class FileLayout : public Layout {
 public:
  FileLayout(const Project::Member& member, fs::path file, bool isRecorded)
      : file_(std::move(file)), isRecorded_(isRecorded) {
    checkDestination(file_, *member.model, member.data);
    if (isRecorded) ExportRecord(file_.parent_path()).requireReplaceable(file_, {});
  }

  Files stage(const Project::Member& /*member*/, const Network& network, const Progress& progress) override {
    Files files = staged_.emplace(network, file_, progress).dataFiles();
    files.insert(files.begin(), staged_->path());
    return files;
  }

  Placed commit(const Progress& progress) override {
    std::optional<ExportRecord> record;
    if (isRecorded_) record.emplace(file_.parent_path()).requireReplaceable(file_, progress);
    Placed placed;
    for (const fs::path& file : dataFilesOf(file_)) {
      placed.warnings.push_back(
          {Diagnostic::Kind::Size,
           fmt::format(
               "{} belongs to the export that was replaced. Remove it unless a copy of that still needs it.",
               file.string())});
    }
    placed.files = {staged_->commit()};
    if (!record) return placed;
    record->add(file_, {});
    record->save();
    return placed;
  }

  const fs::path& destination() const override { return file_; }
  bool replacesAnExport() const override { return fs::exists(file_); }
  bool takesFailedModels() const override { return true; }

 private:
  fs::path file_;
  bool isRecorded_;
  std::optional<StagedModel> staged_;
};

}  // namespace

std::unique_ptr<Layout> fileLayout(const Project& project, const fs::path& file, bool isRecorded) {
  return std::make_unique<FileLayout>(project.members.front(), file, isRecorded);
}

}  // namespace quantscope

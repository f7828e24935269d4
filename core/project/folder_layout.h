#pragma once

#include <nlohmann/json_fwd.hpp>

#include "core/base/staging.h"
#include "core/model/network_writer.h"
#include "core/project/layout.h"

namespace quantscope {

// What the layouts of a folder share: it is staged beside its destination, with the source's companions.
class StagedFolder : public Layout {
 public:
  const std::filesystem::path& destination() const override { return destination_; }

 protected:
  StagedFolder(const Project& project, const std::filesystem::path& destination);

  void begin();  // once the destination is known to be free
  std::filesystem::path stagedPath(const std::filesystem::path& name = {}) const;
  Files stageAs(const std::filesystem::path& name, const Network& network, DataFileName dataFileName,
                const Progress& progress);
  // A member's name within the source.
  std::filesystem::path sourceNameOf(const Project::Member& member) const;
  // Throws InputError if a file of the destination is one that the export reads.
  void refuseIfRead(const std::filesystem::path& file) const;

  void commitWhole() { staging_->commitFolder(); }

  const ModelFolder& source() const { return source_; }
  Placed& placed() { return placed_; }

 private:
  const Project& project_;
  ModelFolder source_;
  std::filesystem::path destination_;
  std::optional<Staging> staging_;
  Placed placed_;
};

// It appears whole or not at all, and replaces only a folder whose files are all as an export wrote them.
class FolderLayout : public StagedFolder {
 public:
  FolderLayout(const Project& project, const std::filesystem::path& destination, const Progress& progress);

  Files stage(const Project::Member& member, const Network& network, const Progress& progress) override;
  Placed commit(const Progress& progress) override;
  bool replacesAnExport() const override { return !replacedFiles().empty(); }

 private:
  std::vector<std::filesystem::path> replacedFiles() const;
  void checkReplaceable(const Progress& progress) const;
};

std::unique_ptr<Layout> genaiLayout(const Project& project, const std::filesystem::path& folder,
                                    const Progress& progress);
std::unique_ptr<Layout> transformersJsLayout(const Project& project, const std::filesystem::path& folder,
                                             const Progress& progress);

// In the order of its keys. Throws InputError unless it is an object; empty if the file is missing.
nlohmann::ordered_json readSettings(const std::filesystem::path& file);
void writeSettings(const std::filesystem::path& file, const nlohmann::ordered_json& settings);

// With a decoder's cache in float16 if its plan computes in that; else none.
std::optional<Network> withFloat16Cache(const Project::Member& member, const Network& network);

}  // namespace quantscope

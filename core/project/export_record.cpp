#include "core/project/export_record.h"

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "core/base/atomic_file.h"
#include "core/base/error.h"
#include "core/base/file_hash.h"
#include "core/base/text.h"

namespace quantscope {

namespace fs = std::filesystem;

ExportRecord::ExportRecord(fs::path folder) : folder_(std::move(folder)) {
  const auto record = nlohmann::json::parse(std::ifstream(folder_ / kFileName), nullptr, false);
  if (!record.contains("sha256")) return;
  for (const auto& [name, hash] : record["sha256"].items()) {
    if (hash.is_string()) hashes_[name] = hash;
  }
}

std::string ExportRecord::nameOf(const fs::path& file) const {
  return printable(file.lexically_relative(folder_).generic_string());
}

void ExportRecord::requireReplaceable(const fs::path& file, const Progress& progress) const {
  std::error_code missing;
  if (!fs::exists(fs::symlink_status(file, missing)) || isAsWritten(file, progress)) return;
  throw InputError(fmt::format(
      "{} holds {}, which {} and would be lost. Move it away, or choose a new folder.", folder_.string(),
      nameOf(file), lists(file) ? "was changed after the export" : "is no part of a recorded export"));
}

bool ExportRecord::isAsWritten(const fs::path& file, const Progress& progress) const {
  std::error_code missing;
  return lists(file) && fs::is_regular_file(fs::symlink_status(file, missing)) &&
         sha256Of(file, progress) == hashes_.at(nameOf(file));
}

void ExportRecord::add(const fs::path& file, const Progress& progress) {
  hashes_[nameOf(file)] = sha256Of(file, progress);
}

void ExportRecord::save() const {
  writeFileAtomically(folder_ / kFileName, nlohmann::json{{"sha256", hashes_}}.dump(2) + '\n');
}

}  // namespace quantscope

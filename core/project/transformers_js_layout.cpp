#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/base/file_hash.h"
#include "core/data/input_roles.h"
#include "core/export/verdict.h"
#include "core/precision/float_graph.h"
#include "core/project/browser_settings.h"
#include "core/project/export_record.h"
#include "core/project/folder_layout.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

bool isTaken(const fs::path& file) {
  std::error_code missing;
  return fs::exists(fs::symlink_status(file, missing));
}

// Moves files, and moves them back unless it is told that all went well.
class Moves {
 public:
  Moves() = default;
  Moves(const Moves&) = delete;
  Moves& operator=(const Moves&) = delete;
  ~Moves() {
    std::error_code ignored;
    for (const auto& [from, to] : done_ | std::views::reverse) fs::rename(to, from, ignored);
  }

  void move(const fs::path& from, const fs::path& to) {
    std::error_code problem;
    fs::create_directories(to.parent_path(), problem);
    if (!problem) fs::rename(from, to, problem);
    if (problem)
      throw Error(
          fmt::format("Writing {} failed: {}. The folder is unchanged.", to.string(), problem.message()));
    done_.emplace_back(from, to);
  }

  void keep() { done_.clear(); }

 private:
  std::vector<std::pair<fs::path, fs::path>> done_;
};

class TransformersJsLayout : public StagedFolder {
 public:
  TransformersJsLayout(const Project& project, const fs::path& folder, const Progress& progress)
      : StagedFolder(project, folder), isAlone_(project.members.size() == 1) {
    if (readSettings(source().root / kConfig).empty())
      throw InputError(fmt::format("transformers.js needs the model's config.json, and {} has none.",
                                   source().root.string()));
    checkCompanions(progress);
    begin();
  }

  // Only now is the plan settled, and with it the name.
  Files stage(const Project::Member& member, const Network& network, const Progress& progress) override {
    const std::string variant =
        variantOf(*member.model, member.plan,
                  member.plan.precision == Precision::Float16 || productPrecisionsOf(network).float16 > 0);
    const fs::path name = variantFile(stemOf(member), variant);
    if (isTaken(stagedPath(name)))
      throw InputError(
          fmt::format("Two models of the folder would both be {}. Export one of them.", name.string()));
    models_.push_back(name);
    checkModels(progress);
    const std::optional<Network> halved = withFloat16Cache(member, network);
    const Port* cache = findRole(member.model->inputs, Role::Cache);
    variants_[variant] |= cache && (halved || cache->type == ElementType::Float16);
    return stageAs(name, halved ? *halved : network, DataFileName::Underscored, progress);
  }

  void prove(const Project::Member& /*member*/, Verdict& verdict,
             const Progress& /*progress*/) const override {
    verdict.layoutProof = {.target = "transformers.js"};
  }

  Placed commit(const Progress& progress) override {
    checkCompanions(progress);  // the user may have changed something meanwhile
    checkModels(progress);
    const fs::path configFile = destination() / kConfig;
    nlohmann::ordered_json config = readSettings(isTaken(configFile) ? configFile : stagedPath(kConfig));
    ExportRecord record(destination());
    const bool ownsConfig = !isTaken(configFile) || record.isAsWritten(configFile, progress);

    Moves moves;
    for (const fs::path& file : replacedFiles())
      moves.move(file, stagedPath(".replaced") / file.lexically_relative(destination()));
    Files added;
    for (const Files& files : placed().files) added.insert(added.end(), files.rbegin(), files.rend());
    for (const fs::path& name : placed().companions->copied) {
      if (!isTaken(destination() / name)) added.push_back(destination() / name);
    }
    for (const fs::path& file : added) moves.move(stagedPath(file.lexically_relative(destination())), file);
    for (const auto& [variant, hasFloat16Cache] : variants_)
      declareVariant(config[kBrowserSettings], destination(), variant, hasFloat16Cache);
    writeSettings(configFile, config);
    moves.keep();

    for (const fs::path& file : added) record.add(file, {});
    if (ownsConfig) record.add(configFile, {});
    record.save();
    return placed();
  }

  bool replacesAnExport() const override { return !replacedFiles().empty(); }

 private:
  static constexpr const char* kConfig = "config.json";

  // It asks for "model", unless the model is a part of several.
  std::string stemOf(const Project::Member& member) const {
    const std::string stem = withoutVariant(member.name.stem());
    constexpr std::string_view kParts =
        "encoder_model decoder_model decoder_model_merged decoder_with_past_model embed_tokens "
        "vision_encoder "
        "audio_encoder text_encoder text_model vision_model audio_model language_model "
        "prompt_encoder_mask_decoder";
    return !isAlone_ || isNamed(stem, kParts) ? stem : "model";
  }

  std::vector<fs::path> replacedFiles() const {
    std::vector<fs::path> files;
    for (const fs::path& name : models_) {
      if (isTaken(destination() / name)) files.push_back(destination() / name);
      std::ranges::move(underscoredDataFiles(destination() / name), std::back_inserter(files));
    }
    return files;
  }

  void checkModels(const Progress& progress) const {
    const ExportRecord record(destination());
    for (const fs::path& file : replacedFiles()) {
      refuseIfRead(file);
      record.requireReplaceable(file, progress);
    }
  }

  // All variants share these. What the user has edited since an export stays, and any other difference shows
  // that the folder is another model's.
  void checkCompanions(const Progress& progress) {
    const ExportRecord record(destination());
    const auto withoutOurs = [](const fs::path& file) {
      nlohmann::json settings = readSettings(file);
      settings.erase(kBrowserSettings);
      return settings;
    };
    for (const fs::path& name : placed().companions->copied) {
      const fs::path file = destination() / name;
      const fs::path own = source().root / name;
      if (!isTaken(file)) continue;
      if (name == kConfig) refuseIfRead(file);
      const bool isSame = name == kConfig ? withoutOurs(file) == withoutOurs(own)
                                          : sha256Of(file, progress) == sha256Of(own, progress);
      if (isSame || (record.lists(file) && !record.isAsWritten(file, progress))) continue;
      throw InputError(
          fmt::format("{} holds a {} that is not this model's, so the variants would not fit together. "
                      "Move it away, or choose a new folder.",
                      destination().string(), name.string()));
    }
  }

  bool isAlone_;
  std::vector<fs::path> models_;          // relative
  std::map<std::string, bool> variants_;  // whether each has a float16 cache
};

}  // namespace

std::unique_ptr<Layout> transformersJsLayout(const Project& project, const fs::path& folder,
                                             const Progress& progress) {
  return std::make_unique<TransformersJsLayout>(project, folder, progress);
}

}  // namespace quantscope

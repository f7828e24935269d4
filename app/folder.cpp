#include "app/folder.h"

#include <fmt/format.h>

#include "app/batch.h"
#include "app/destinations.h"
#include "app/terminal.h"
#include "core/base/text.h"
#include "core/export/folder_export.h"

namespace quantscope::cli {
namespace {

namespace fs = std::filesystem;

bool matchesIn(const Model& model, const std::string& glob) {
  try {
    return !matchLayers(model, glob).empty();
  } catch (const InputError&) {
    return false;
  }
}

// One of a folder's models at a time, with one plan file and one export for all.
class FolderRun {
 public:
  FolderRun(const Arguments& arguments, ModelFolder folder, const Progress& progress)
      : arguments_(arguments), folder_(std::move(folder)), plans_{basePlan(arguments.plan, folder_.root)} {
    plans_.common.data = overlayData(plans_.common.data, arguments.data);
    members_ = openFolder(folder_, plans_.common.data, progress);
    if (!arguments.exportTo.empty())
      staged_.emplace(folder_, members_, plans_.common.data, arguments.exportTo);
    for (const FolderMember& member : members_) {
      const Arguments own = argumentsFor(member);
      checkOutputs(own, member);
      keep(member, fitPlan(basePlan(own.plan, member.model->path), own.plan, *member.model));
    }
  }

  Status run(Work work, const Progress& progress, Detail detail) {
    std::vector<Outcome> outcomes;
    outcomes.reserve(members_.size());
    for (const FolderMember& member : members_) outcomes.push_back(runOn(member, work, progress));
    const bool isSound = std::ranges::all_of(outcomes, [](const Outcome& outcome) {
      return !outcome.report.verdict() || outcome.report.verdict()->passed();
    });
    if (staged_ && isSound) staged_->commit();
    for (Outcome& outcome : outcomes) {
      if (!isSound) outcome.exportFiles.clear();
      for (fs::path& file : outcome.exportFiles) file = staged_->finalPath(file);
    }
    append(outcomes.front().report.warnings, Diagnostic::Kind::Substitute, folder_.notes);
    if (!arguments_.plan.saveTo.empty()) outcomes.back().otherFiles.push_back(arguments_.plan.saveTo);
    const Status status =
        outcomes.size() == 1 ? show(outcomes.front(), arguments_, detail) : showAll(outcomes, detail);
    if (!isSound)
      tell("failed", fmt::format("{} was not written, since a model failed.", arguments_.exportTo.string()));
    return status;
  }

 private:
  // A glob need only match in one model, each has its own reports, and a size is shared by the float sizes.
  Arguments argumentsFor(const FolderMember& member) const {
    Arguments own = arguments_;
    own.plan.saveTo.clear();
    if (members_.size() == 1) return own;
    const auto isForOthers = [&](const std::string& glob) {
      return !matchesIn(*member.model, glob) && std::ranges::any_of(members_, [&](const FolderMember& other) {
        return matchesIn(*other.model, glob);
      });
    };
    std::erase_if(own.plan.layers, [&](const auto& rule) { return isForOthers(rule.first); });
    std::erase_if(own.plan.sharedScales, isForOthers);
    std::string name = fs::path(member.name).replace_extension().string();
    std::ranges::replace(name, '/', '.');
    for (fs::path& report : own.reports) report.replace_extension(name + report.extension().string());
    double allBytes = 0;
    for (const FolderMember& other : members_) allBytes += static_cast<double>(other.model->fileBytes);
    for (Limit& limit : own.judging.limits) {
      if (limit.metric == &kMegabytes) limit.value *= static_cast<double>(member.model->fileBytes) / allBytes;
    }
    return own;
  }

  void checkOutputs(Arguments own, const FolderMember& member) const {
    own.plan.saveTo = arguments_.plan.saveTo;
    std::vector<fs::path> outputs = own.reports;
    if (!own.plan.saveTo.empty()) outputs.push_back(own.plan.saveTo);
    for (const fs::path& output : outputs) {
      if (staged_ && staged_->wouldHold(output))
        throw InputError(fmt::format("{} lies in the export, which is replaced whole. Put it beside that.",
                                     output.string()));
    }
    checkRequest(own, {}, *member.model, member.data);
  }

  void keep(const FolderMember& member, Plan plan) {
    plan.data = plans_.common.data;
    plan.judging = overlayJudging(plan.judging, arguments_.judging);
    if (members_.size() == 1) plans_.common = plan;
    plans_.assign(member.name, planToSave(std::move(plan), arguments_.plan));
  }

  Outcome runOn(const FolderMember& member, Work work, const Progress& progress) {
    Job job{std::make_unique<Workspace>(member.model, member.data, !arguments_.noVerify),
            plans_.planFor(member.model->path), staged_ ? staged_->stagedPath(member.name) : fs::path()};
    // A searched plan outlives a stop or a failed export.
    const auto save = [&] {
      keep(member, job.plan);
      if (!arguments_.plan.saveTo.empty()) saveFolderPlan(plans_, arguments_.plan.saveTo);
    };
    Outcome outcome;
    try {
      outcome = work(job, argumentsFor(member), progress);
    } catch (const Error&) {
      tell("failed", member.model->path.string());
      save();
      throw;
    } catch (const Cancelled&) {
      save();
      throw;
    }
    save();
    return outcome;
  }

  Status showAll(const std::vector<Outcome>& outcomes, Detail detail) const {
    std::vector<BatchEntry> entries;
    entries.reserve(outcomes.size());
    for (const Outcome& outcome : outcomes) entries.push_back(showAmongOthers(outcome, arguments_, detail));
    return showBatch(entries, arguments_);
  }

  const Arguments& arguments_;
  ModelFolder folder_;
  FolderPlan plans_;
  std::vector<FolderMember> members_;
  std::optional<StagedFolder> staged_;
};

bool isFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

}  // namespace

Status runOnModelOrFolder(const Arguments& arguments, Work work, const Progress& progress, Detail detail) {
  const fs::path& source = arguments.models.front();
  if (isFolder(source) && arguments.exportTo.extension() != ".onnx")
    return FolderRun(arguments, listModelFolder(source), progress).run(work, progress, detail);
  Job job = openJob(arguments, loneModelAt(source), exportPaths(arguments).front(), progress);
  return show(work(job, arguments, progress), arguments, detail);
}

fs::path loneModelAt(const fs::path& path) {
  if (!isFolder(path)) return path;
  const ModelFolder folder = listModelFolder(path);
  if (folder.models.size() == 1) return path / folder.models.front();
  const std::vector<std::string> names(folder.models.begin(), folder.models.end());
  throw InputError(
      fmt::format("{} holds {}, and this is about one model. Name one of them, or export to a folder.",
                  path.string(), listed(names)));
}

}  // namespace quantscope::cli

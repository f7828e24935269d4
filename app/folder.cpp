#include "app/folder.h"

#include <fmt/format.h>

#include "app/batch.h"
#include "app/commands.h"
#include "app/destinations.h"
#include "app/terminal.h"
#include "core/base/text.h"
#include "core/export/folder_export.h"
#include "core/search/size_shares.h"
#include "core/study/user_evaluation.h"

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

// For a model that has no entry. A kept plan may be one that only the entries have.
FolderPlan commonPlan(PlanFlags flags, const ModelFolder& folder) {
  flags.kept.clear();
  FolderPlan plans = flags.file.empty() ? FolderPlan() : loadFolderPlan(flags.file);
  plans.common = basePlan(flags, folder.root);
  return plans;
}

// One of a folder's models at a time.
class FolderRun {
 public:
  FolderRun(const Arguments& arguments, ModelFolder folder, const Progress& progress)
      : arguments_(arguments), folder_(std::move(folder)), plans_(commonPlan(arguments.plan, folder_)) {
    plans_.common.data = overlayData(plans_.common.data, arguments.data);
    members_ = openFolder(folder_, plans_.common.data, progress);
    if (!arguments.exportTo.empty())
      staged_.emplace(folder_, members_, plans_.common.data, arguments.exportTo, progress);
    for (const FolderMember& member : members_) {
      const Arguments own = argumentsFor(member);
      checkOutputs(own, member);
      keep(member, fitPlan(basePlan(own.plan, member.model->path), own.plan, *member.model));
    }
  }

  std::vector<Outcome> run(Work work, const Progress& progress) {
    const std::vector<SizeRange> sizes = sizesToShare(progress);
    std::vector<Outcome> outcomes;
    outcomes.reserve(members_.size());
    for (const FolderMember& member : members_) {
      Arguments own = argumentsFor(member);
      if (!sizes.empty()) own.judging.limits.push_back(nextShare(sizes, outcomes));
      outcomes.push_back(runOn(member, own, work, progress));
    }
    if (members_.size() > 1) applyLimitsToAll(outcomes, progress);
    if (staged_) placeExport(outcomes, progress);
    Diagnostics& warnings = outcomes.front().report.warnings;
    append(warnings, Diagnostic::Kind::Substitute, folder_.notes);
    append(warnings, plans_.strayEntries(folder_));
    if (!arguments_.plan.saveTo.empty()) outcomes.back().otherFiles.push_back(arguments_.plan.saveTo);
    return outcomes;
  }

 private:
  const Limit* limitOn(const Metric& metric) const {
    const std::vector<Limit>& limits = arguments_.judging.limits;
    const auto found = std::ranges::find(limits, &metric, &Limit::metric);
    return found == limits.end() ? nullptr : &*found;
  }

  static double bytesOf(std::span<const Outcome> outcomes) {
    double bytes = 0;
    for (const Outcome& outcome : outcomes)
      bytes += findValue(outcome.report.metrics(), kMegabytes)->value * 1e6;
    return std::round(bytes);
  }

  // None unless a search has to keep several models within one size.
  std::vector<SizeRange> sizesToShare(const Progress& progress) const {
    if (arguments_.command != runTune || members_.size() == 1 || !limitOn(kMegabytes)) return {};
    std::vector<SizeRange> sizes;
    sizes.reserve(members_.size());
    for (const FolderMember& member : members_) {
      sizes.push_back(
          sizeRangeOf({member.model, member.data, false}, plans_.planFor(member.model->path), progress));
    }
    return sizes;
  }

  // What the earlier models left unused goes to the later ones.
  Limit nextShare(std::span<const SizeRange> sizes, std::span<const Outcome> done) const {
    Limit share = *limitOn(kMegabytes);
    const double left = std::round(share.value * 1e6) - bytesOf(done);
    share.value = (std::max(std::floor(firstShareOf(left, sizes.subspan(done.size()))), 1.0) + 0.5) / 1e6;
    return share;
  }

  // A size is the models' total, and the user's evaluation may load them together.
  void applyLimitsToAll(std::vector<Outcome>& outcomes, const Progress& progress) const {
    const auto apply = [&](const MetricValue& figure, Outcome& outcome) {
      for (const Diagnostic& miss : applyLimits({limitOn(*figure.metric), 1}, {&figure, 1}, {}).misses)
        outcome.fail({miss.kind, "For the folder's models together: " + miss.message});
    };
    const MetricValue size{&kMegabytes, bytesOf(outcomes) / 1e6};
    const std::string& command = arguments_.judging.given.command;
    for (Outcome& outcome : outcomes) {
      if (limitOn(kMegabytes)) apply(size, outcome);
      if (limitOn(kCommand) && !command.empty() && !outcome.exportFiles.empty())
        apply({&kCommand, evaluateApart(command, outcome.exportFiles.front(), progress)}, outcome);
    }
  }

  void placeExport(std::vector<Outcome>& outcomes, const Progress& progress) {
    const bool isSound = std::ranges::all_of(
        outcomes, [](const Outcome& outcome) { return outcome.report.verdict()->passed(); });
    const bool isAccepted = std::ranges::all_of(outcomes, &Diagnostics::empty, &Outcome::failures);
    if (isSound && (isAccepted || !staged_->replacesAnExport())) {
      staged_->commit(progress);
      for (Outcome& outcome : outcomes) {
        for (fs::path& file : outcome.exportFiles) file = staged_->finalPath(file);
      }
      outcomes.back().companions = staged_->companions();
      return;
    }
    for (Outcome& outcome : outcomes) outcome.exportFiles.clear();
    std::ranges::find_if_not(outcomes, &Diagnostics::empty, &Outcome::failures)
        ->failures.push_back({isSound ? Diagnostic::Kind::Gate : Diagnostic::Kind::Verification,
                              fmt::format(fmt::runtime(isSound ? "The earlier {} was kept in its place."
                                                               : "{} was not written, since a model failed."),
                                          arguments_.exportTo.string())});
  }

  // A glob need only match in one model, each has its own reports, and a size is not for one alone.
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
    std::erase_if(own.judging.limits, [](const Limit& limit) { return limit.metric == &kMegabytes; });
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
    plan = planToSave(std::move(plan), arguments_.plan);
    if (members_.size() == 1) plans_.common = plan;
    plans_.assign(member.name, std::move(plan));
  }

  Outcome runOn(const FolderMember& member, const Arguments& own, Work work, const Progress& progress) {
    Job job{std::make_unique<Workspace>(member.model, member.data, !arguments_.noVerify),
            plans_.planFor(member.model->path)};
    if (staged_) {
      job.exportPath = staged_->stagedPath(member.name);
      job.dataFileName = staged_->dataFileName();
    }
    // A searched plan outlives a stop or a failed export.
    const auto save = [&] {
      keep(member, job.plan);
      if (!arguments_.plan.saveTo.empty()) saveWithKept(plans_, arguments_.plan);
    };
    Outcome outcome;
    try {
      outcome = work(job, own, progress);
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

  const Arguments& arguments_;
  ModelFolder folder_;
  FolderPlan plans_;
  std::vector<FolderMember> members_;
  std::optional<StagedFolder> staged_;
};

}  // namespace

bool isFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::vector<Outcome> runOnFolder(const fs::path& folder, const Arguments& arguments, Work work,
                                 const Progress& progress) {
  return FolderRun(arguments, listModelFolder(folder), progress).run(work, progress);
}

Status runOnModelOrFolder(const Arguments& arguments, Work work, const Progress& progress, Detail detail) {
  const fs::path& source = arguments.models.front();
  if (isFolder(source) && arguments.exportTo.extension() != ".onnx") {
    const std::vector<Outcome> outcomes = runOnFolder(source, arguments, work, progress);
    if (outcomes.size() == 1) return show(outcomes.front(), arguments, detail);
    std::vector<BatchEntry> entries;
    entries.reserve(outcomes.size());
    for (const Outcome& outcome : outcomes) entries.push_back(showAmongOthers(outcome, arguments, detail));
    return showBatch(entries, arguments);
  }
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

#include "ui/document/exports.h"

#include "core/base/text.h"
#include "core/base/units.h"
#include "ui/document/results.h"
#include "ui/document/studies.h"
#include "ui/report/write_report.h"

namespace quantscope {
namespace {

Plan planOfModel(const Document& document) {
  Plan plan = document.plan();
  plan.goal = document.results().goalOfModel();
  if (document.hasSeveralModels() && !document.results().share()) plan.goal.atMost.erase("mb");  // the total
  return plan;
}

// Each model tells of the folder's size, and once is enough.
void addMissedGates(std::string& misses, const Diagnostics& warnings) {
  for (const auto& [kind, message] : warnings) {
    if (kind == Diagnostic::Kind::Gate && misses.find(message) == std::string::npos) misses += " " + message;
  }
}

Notice noticeOf(std::span<const ModelResult> results, const std::filesystem::path& path,
                const Diagnostics& warnings) {
  int64_t bytes = 0;
  std::string failures;
  std::string misses;
  std::string goals;
  std::string doubts = joined(warnings);
  for (const ModelResult& result : results) {
    const Verdict& verdict = *result.report.verdict();
    const std::string name = results.size() > 1 ? result.report.model->path.filename().string() : "It";
    bytes += verdict.bytes;
    if (!verdict.passed()) failures += " " + name + " failed verification. " + joined(result.failures);
    for (const GoalCheck::Part& part : result.report.goal().parts)
      (part.standing == Standing::Missed ? misses : goals) += " " + describe(part);
    if (results.size() > 1) addMissedGates(misses, result.report.warnings);
    if (!verdict.notRun.empty()) doubts += " " + name + " is unverified. " + verdict.notRun;
    if (const Samples& samples = *result.report.data.calibration;
        samples.synthetic && !result.report.plan.data.samples.empty())
      doubts += " " + samples.notes.back();
  }
  const std::string size =
      (results.size() > 1 ? counted(std::ssize(results), "model") + ", " : "") + formatBytes(bytes);
  std::string text = results.front().files.empty() ? path.string() + " was not written"
                                                   : "Wrote " + path.string() + " (" + size + ")";
  const std::string trouble(trimmed(failures + doubts));
  text += trouble.empty() ? ", then reopened it and ran it." : ". " + trouble;
  text += misses + goals;
  if (const std::optional<Proof>& proof = results.back().report.verdict()->layoutProof)
    text += " " + describe(*proof) + (describe(*proof).ends_with('.') ? "" : ".");
  if (const auto writer =
          std::ranges::find_if(results, [](const ModelResult& each) { return each.written.has_value(); });
      writer != results.end())
    text += " " + describe(*writer->written);
  if (results.back().companions) text += " " + describe(*results.back().companions);
  using enum Notice::Severity;
  return {Notice::Topic::Export,
          !failures.empty()                    ? Error
          : !doubts.empty() || !misses.empty() ? Warning
                                               : Information,
          text};
}

}  // namespace

Exports::Exports(Document& document) : document_(document) {
  connect(&document, &Document::modelChanged, this, [this] { last_ = {}; });
  connect(&document, &Document::workspaceChanged, this, [this] {
    outdate();
    document_.jobs().workers().discard(std::exchange(lastReport_, nullptr));
  });
}

bool Exports::isLastCurrent() const {
  return last_.plan && areAlikeButForGoal(*last_.plan, document_.plan());
}

GoalCheck Exports::lastGoal() const {
  if (!lastReport_) return {};
  lastReport_->plan.goal = document_.plan().goal;
  return lastReport_->goal();
}

bool Exports::isWriting() const {
  return document_.jobs().isRunning(JobKind::Export) || document_.jobs().isRunning(JobKind::Report);
}

void Exports::writeModel(const std::filesystem::path& path, Verification verification) {
  if (document_.isOpen()) write(path, verification, {});
}

void Exports::writeFolder(const std::filesystem::path& path, Verification verification, LayoutKind kind) {
  if (document_.isOpen()) write(path, verification, kind);
}

void Exports::write(const std::filesystem::path& path, Verification verification,
                    std::optional<LayoutKind> kind) {
  const std::optional<ModelFolder> folder = kind ? document_.folder() : std::nullopt;
  const auto work = [=, this, workspace = document_.workspace(), plan = document_.sharedPlan(),
                     alone = planOfModel(document_), plans = folder ? document_.wholePlan() : FolderPlan(),
                     command = document_.studies().commandOfGoal()](const Job& job) {
    Project project = folder ? Project::open(*folder, plans, job.progress) : Project::of(workspace, alone);
    const Project::Member* open = project.adopt(workspace);
    const auto layout = kind ? folderLayout(project, path, job.progress, *kind) : fileLayout(project, path);
    const Request request{
        .command = open ? command : "", .evaluated = open ? open->name : "", .verification = verification};
    const std::vector<ModelResult> results = carryOut(project, request, layout.get(), job.progress);
    job.post([this, notice = noticeOf(results, path, folder ? plans.strayEntries(*folder) : Diagnostics())] {
      tell(notice);
    });
    if (!open) return;
    auto written = std::make_shared<Plan>(*plan);
    written->safeguards = open->plan.safeguards;  // which the window may not have had yet
    const Report& report = results[open - project.members.data()].report;
    job.post([this, workspace, verdict = measured(*report.verdict(), written), figures = report.metrics(),
              kept = std::make_shared<Report>(report)] {
      if (workspace->sharedModel() != document_.workspace()->sharedModel()) return;
      last_ = {verdict.value, workspace == document_.workspace() ? verdict.plan : nullptr};
      lastFigures_ = figures;
      lastReport_ = kept;
      Q_EMIT modelWritten();
    });
  };
  document_.jobs().start(JobKind::Export, "Exporting", work);
}

void Exports::tell(const Notice& notice) {
  hasFailed_ = notice.severity == Notice::Severity::Error;
  document_.notify(notice);
}

void Exports::writeReport(const std::filesystem::path& path, CsvForm form) {
  if (!document_.isOpen()) return;
  document_.jobs().start(
      JobKind::Report, "Writing the report",
      [this, workspace = document_.workspace(), plan = planOfModel(document_), path, form, known = findings(),
       frontier = document_.studies().searchedPlans(),
       uniform = document_.studies().uniformPlans()](const Job& job) mutable {
        for (const SharedPoint& point : frontier) known.frontier.push_back(*point);
        for (const SharedPoint& point : uniform) known.uniformPlans.push_back(*point);
        quantscope::writeReport(*workspace, plan, std::move(known), path, job.progress, form);
        job.post([this, path] {
          tell({Notice::Topic::Export, Notice::Severity::Information, "Wrote " + path.string() + "."});
        });
      });
}

Findings Exports::findings() const {
  const Measured<Sensitivity>& sensitivity = document_.studies().wholeSensitivity();
  Findings known;
  if (isLastCurrent()) known = {.verdict = *last_.value, .figures = lastFigures_};
  if (sensitivity.plan && *sensitivity.plan == document_.plan()) known.sensitivity = *sensitivity.value;
  if (const auto& own = document_.studies().evaluation(); own.isFor(document_.sharedPlan()))
    known.figures.push_back(*own.value);
  if (const auto& time = document_.measurements().latency();
      time.isFor(document_.sharedPlan()) && *time.value)
    known.figures.push_back((*time.value)->ratio);
  return known;
}

}  // namespace quantscope

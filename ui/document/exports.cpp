#include "ui/document/exports.h"

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/export/folder_export.h"
#include "ui/document/studies.h"
#include "ui/report/write_report.h"

namespace quantscope {
namespace {

Notice noticeOf(const Exported& exported, const std::filesystem::path& path) {
  const Verdict& verdict = exported.verdict;
  const std::string wrote = "Wrote " + path.string() + " (" + formatBytes(verdict.bytes) + ")";
  if (exported.files.empty()) {
    return {Notice::Topic::Export, Notice::Severity::Error,
            "The export failed verification, so the earlier " + path.string() + " was kept. " +
                verdict.failures.front().message};
  }
  if (!verdict.passed()) {
    return {Notice::Topic::Export, Notice::Severity::Error,
            wrote + ", but it failed verification. " + verdict.failures.front().message};
  }
  if (!verdict.notRun.empty())
    return {Notice::Topic::Export, Notice::Severity::Warning, wrote + ", unverified. " + verdict.notRun};
  return {Notice::Topic::Export, Notice::Severity::Information, wrote + ", then reopened it and ran it."};
}

Notice noticeOf(const ExportedFolder& exported, const ModelFolder& source,
                const std::filesystem::path& path) {
  if (!exported.isWritten) {
    return {Notice::Topic::Export, Notice::Severity::Error,
            path.string() + " was not written, since " + source.models[exported.models.size() - 1].string() +
                " failed verification. " + exported.models.back().verdict.failures.front().message};
  }
  int64_t bytes = 0;
  std::string doubts = joined(exported.warnings);
  for (size_t i = 0; i < exported.models.size(); ++i) {
    const Verdict& verdict = exported.models[i].verdict;
    bytes += verdict.bytes;
    if (!verdict.notRun.empty())
      doubts += " " + source.models[i].string() + " is unverified. " + verdict.notRun;
  }
  const std::string wrote = "Wrote " + path.string() + " (" + counted(std::ssize(exported.models), "model") +
                            ", " + formatBytes(bytes) + ")";
  const std::string told =
      wrote + (doubts.empty() ? ", and verified it." : ". " + std::string(trimmed(doubts)));
  return {Notice::Topic::Export, doubts.empty() ? Notice::Severity::Information : Notice::Severity::Warning,
          std::string(trimmed(told + " " + describe(exported.companions)))};
}

}  // namespace

Exports::Exports(Document& document) : document_(document) {
  connect(&document, &Document::modelChanged, this, [this] { last_ = {}; });
  connect(&document, &Document::workspaceChanged, this, [this] { last_.plan = nullptr; });
}

bool Exports::isLastCurrent() const {
  return last_.plan && *last_.plan == document_.plan();
}

bool Exports::isWriting() const {
  return document_.jobs().isRunning(JobKind::Export) || document_.jobs().isRunning(JobKind::Report);
}

void Exports::writeModel(const std::filesystem::path& path, Verification verification) {
  if (!document_.isOpen()) return;
  document_.jobs().start(JobKind::Export, "Exporting",
                         [this, workspace = document_.workspace(), plan = document_.sharedPlan(), path,
                          verification](const Job& job) {
                           auto result = measured(
                               exportModel(*workspace, *plan, path, verification, job.progress), plan);
                           job.post([this, workspace, path, result] {
                             tell(noticeOf(*result.value, path));
                             keep(workspace, result);
                           });
                         });
}

void Exports::writeFolder(const std::filesystem::path& path, Verification verification) {
  if (!document_.folder()) return;
  document_.jobs().start(
      JobKind::Export, "Exporting",
      [this, workspace = document_.workspace(), plan = document_.sharedPlan(), source = *document_.folder(),
       plans = document_.wholePlan(), path, verification](const Job& job) {
        const ExportedFolder exported =
            exportFolder(source, plans, *workspace, path, verification, job.progress);
        job.post([=, this] {
          tell(noticeOf(exported, source, path));
          for (size_t i = 0; i < exported.models.size(); ++i) {
            if (source.root / source.models[i] == workspace->model().path)
              keep(workspace, measured(Exported(exported.models[i]), plan));
          }
        });
      });
}

void Exports::tell(const Notice& notice) {
  hasFailed_ = notice.severity == Notice::Severity::Error;
  document_.notify(notice);
}

void Exports::keep(const SharedWorkspace& workspace, const Measured<Exported>& result) {
  if (workspace->sharedModel() != document_.workspace()->sharedModel()) return;
  last_ = {result.value, workspace == document_.workspace() ? result.plan : nullptr};
  Q_EMIT modelWritten();
}

void Exports::writeReport(const std::filesystem::path& path) {
  if (!document_.isOpen()) return;
  document_.jobs().start(
      JobKind::Report, "Writing the report",
      [this, workspace = document_.workspace(), plan = document_.sharedPlan(), path, known = findings(),
       frontier = document_.studies().frontier(),
       uniform = document_.studies().uniformPlans()](const Job& job) mutable {
        for (const SharedPoint& point : frontier) known.frontier.push_back(*point);
        for (const SharedPoint& point : uniform) known.uniformPlans.push_back(*point);
        quantscope::writeReport(*workspace, *plan, std::move(known), path, job.progress);
        job.post([this, path] {
          tell({Notice::Topic::Export, Notice::Severity::Information, "Wrote " + path.string() + "."});
        });
      });
}

Findings Exports::findings() const {
  const Measured<Sensitivity>& sensitivity = document_.studies().wholeSensitivity();
  Findings known;
  if (isLastCurrent()) known.verdict = last_.value->verdict;
  if (sensitivity.plan && *sensitivity.plan == document_.plan()) known.sensitivity = *sensitivity.value;
  if (const auto& own = document_.studies().evaluation(); own.isFor(document_.sharedPlan()))
    known.figures.push_back(*own.value);
  if (const auto& time = document_.measurements().latency();
      time.isFor(document_.sharedPlan()) && *time.value)
    known.figures.push_back((*time.value)->ratio);
  return known;
}

}  // namespace quantscope

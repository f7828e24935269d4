#include "ui/document/exports.h"

#include "core/base/units.h"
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

}  // namespace

Exports::Exports(Document& document) : document_(document) {
  connect(&document, &Document::modelChanged, this, [this] { last_ = {}; });
  connect(&document, &Document::workspaceChanged, this, [this] { last_.plan = nullptr; });
}

bool Exports::isLastCurrent() const {
  return last_.plan && *last_.plan == document_.plan();
}

void Exports::writeModel(const std::filesystem::path& path, Verification verification) {
  if (!document_.isOpen()) return;
  document_.jobs().start(
      JobKind::Export, "Exporting",
      [this, workspace = document_.workspace(), plan = document_.sharedPlan(), path,
       verification](const Job& job) {
        auto result = measured(exportModel(*workspace, *plan, path, verification, job.progress), plan);
        job.post([this, workspace, path, result] {
          document_.notify(noticeOf(*result.value, path));
          if (workspace->sharedModel() != document_.workspace()->sharedModel()) return;
          last_ = {result.value, workspace == document_.workspace() ? result.plan : nullptr};
          Q_EMIT modelWritten();
        });
      });
}

void Exports::writeReport(const std::filesystem::path& path) {
  if (!document_.isOpen()) return;
  document_.jobs().start(
      JobKind::Report, "Writing the report",
      [this, workspace = document_.workspace(), plan = document_.sharedPlan(), path, known = findings(),
       frontier = document_.studies().frontier()](const Job& job) mutable {
        for (const SharedPoint& point : frontier) known.frontier.push_back(*point);

        quantscope::writeReport(*workspace, *plan, std::move(known), path, job.progress);
        job.post([this, path] {
          document_.notify(
              {Notice::Topic::Export, Notice::Severity::Information, "Wrote " + path.string() + "."});
        });
      });
}

Findings Exports::findings() const {
  const Measured<Sensitivity>& sensitivity = document_.studies().wholeSensitivity();
  Findings known;
  if (isLastCurrent()) known.verdict = last_.value->verdict;
  if (sensitivity.plan && *sensitivity.plan == document_.plan()) known.sensitivity = *sensitivity.value;
  return known;
}

}  // namespace quantscope

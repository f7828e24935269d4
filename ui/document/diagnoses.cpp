#include "ui/document/diagnoses.h"

#include <utility>

#include "core/export/compare_models.h"

namespace quantscope {
namespace {

constexpr size_t kMostSamplesListed = 40;

std::shared_ptr<const ComparedFile> compareFile(const Workspace& workspace, const Judging& judging,
                                                const std::filesystem::path& path, const Progress& progress) {
  auto file = std::make_shared<ComparedFile>(ComparedFile{readModel(path, progress)});
  file->verdict = compareModels(workspace, *file->model, judging, progress);
  if (!file->verdict.quality()) throw InputError(joined(file->verdict.failures) + file->verdict.notRun);
  file->layers = findQuantizedLayers(*file->model);
  file->ofFloatLayer.resize(workspace.model().layers.size());
  const auto matches = matchFloatLayers(file->layers, workspace.model());
  for (size_t i = 0; i < matches.size(); ++i) {
    if (matches[i]) file->ofFloatLayer[*matches[i]] = &file->layers[i];
  }
  return file;
}

}  // namespace

Diagnoses::Diagnoses(Document& document) : document_(document) {
  connect(&document, &Document::modelChanged, this, [this] {
    path_ = {};
    broken_ = {};
    times_ = {};
    ownLayers_.clear();
    compared_ = nullptr;
    Q_EMIT fileChanged();
    survey();
  });
  connect(&document, &Document::workspaceChanged, this, [this] {
    path_.plan = times_.plan = nullptr;
    broken_ = {};
    sample_.reset();
    if (const auto earlier = std::exchange(compared_, nullptr)) {
      Q_EMIT fileChanged();
      compareWith(earlier->model->path);
    }
  });
  document.jobs().provide(JobKind::Path, [this] { tracePath(); });
  document.jobs().provide(JobKind::Broken, [this] { findBroken(); });
  document.jobs().provide(JobKind::Times, [this] { timeLayers(); });
}

void Diagnoses::want(JobKind kind, const QObject* view, bool wanted) {
  if (!wanted) {
    if (views_[kind].erase(view) > 0 && kind == JobKind::Times) Q_EMIT timesChanged();
  } else if (views_[kind].insert(view).second) {
    document_.jobs().offerTurn(kind);
  }
}

const Quality* Diagnoses::quality() const {
  if (compared_) return compared_->verdict.quality();
  const Measured<Preview>& preview = document_.measurements().preview();
  const bool isWhole =
      preview.isFor(document_.sharedPlan()) && preview.value->notRun.empty() && preview.value->isFinal();
  return isWhole ? &preview.value->quality : nullptr;
}

bool Diagnoses::isDue(JobKind kind, bool isCurrent) const {
  return !isCurrent && views_.contains(kind) && !views_.at(kind).empty() && quality();
}

bool Diagnoses::hasTimes() const {
  const bool areWanted = views_.contains(JobKind::Times) && !views_.at(JobKind::Times).empty();
  return times_.value && (areWanted || times_.isFor(document_.sharedPlan()));
}

void Diagnoses::restart(JobKind kind) {
  document_.jobs().drop(kind);
  document_.jobs().offerTurn(kind);
}

void Diagnoses::traceSample(std::optional<int64_t> sample) {
  if (std::exchange(sample_, sample) == sample) return;
  path_.plan = nullptr;
  restart(JobKind::Path);
  Q_EMIT pathChanged();
}

void Diagnoses::listOnlyFlipped(bool onlyFlipped) {
  onlyFlipped_ = onlyFlipped;
  broken_.plan = nullptr;
  restart(JobKind::Broken);
  Q_EMIT brokenChanged();
}

void Diagnoses::tracePath() {
  if (!isDue(JobKind::Path, path_.isFor(document_.sharedPlan()))) return;
  measureInto(path_, this, &Diagnoses::pathChanged, document_, JobKind::Path, "Tracing the error",
              [file = compared_ ? compared_->model : nullptr, sample = sample_](
                  const Workspace& workspace, const Plan& plan, const Progress& progress) {
                return traceError(workspace, {plan, file}, sample, progress);
              });
}

void Diagnoses::findBroken() {
  if (!isDue(JobKind::Broken, broken_.isFor(document_.sharedPlan()))) return;
  measureInto(broken_, this, &Diagnoses::brokenChanged, document_, JobKind::Broken,
              "Reading the worst samples",
              [file = compared_ ? compared_->model : nullptr, known = *quality(), onlyFlipped = onlyFlipped_](
                  const Workspace& workspace, const Plan& plan, const Progress& progress) {
                return describeWorstSamples(workspace, {plan, file}, known, kMostSamplesListed, onlyFlipped,
                                            progress);
              });
}

void Diagnoses::timeLayers() {
  if (!isDue(JobKind::Times, times_.isFor(document_.sharedPlan()))) return;
  measureInto(times_, this, &Diagnoses::timesChanged, document_, JobKind::Times, "Timing each layer",
              [](const Workspace& workspace, const Plan& plan,
                 const Progress& progress) -> std::optional<LayerTimes> {
                try {
                  return compareLayerTimes(workspace, plan, progress);
                } catch (const Error&) {
                  return std::nullopt;  // an export says why
                }
              });
}

void Diagnoses::survey() {
  document_.jobs().start(JobKind::Survey, "Reading the graph",
                         [this, model = document_.workspace()->sharedModel()](const Job& job) {
                           job.post([this, layers = findQuantizedLayers(*model)]() mutable {
                             ownLayers_ = std::move(layers);
                             Q_EMIT fileChanged();
                           });
                         });
}

void Diagnoses::compareWith(const std::filesystem::path& file) {
  document_.jobs().start(
      JobKind::Compare, "Comparing with " + file.filename().string(),
      [this, file, workspace = document_.workspace(), judging = document_.plan().judging](const Job& job) {
        job.post([this, file, compared = compareFile(*workspace, judging, file, job.progress)] {
          adopt(compared);
          document_.notify({Notice::Topic::Comparison,
                            Notice::Severity::Information,
                            "Graph, Try it and Along the model now show " + file.filename().string() +
                                " in place of the plan.",
                            {{"Back to the plan", [this] { backToPlan(); }}}});
        });
      });
}

void Diagnoses::backToPlan() {
  Q_EMIT document_.noticeWithdrawn(Notice::Topic::Comparison);
  adopt(nullptr);
}

void Diagnoses::adopt(std::shared_ptr<const ComparedFile> compared) {
  compared_ = std::move(compared);
  path_ = {};
  broken_ = {};
  restart(JobKind::Path);
  restart(JobKind::Broken);
  Q_EMIT fileChanged();
}

}  // namespace quantscope

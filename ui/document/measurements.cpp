#include "ui/document/measurements.h"

#include <QElapsedTimer>
#include <utility>

#include "core/evaluate/layer_output.h"
#include "ui/document/reviews.h"

namespace quantscope {
namespace {

constexpr int kPatienceMs = 150;
constexpr int kPartialIntervalMs = 100;  // figures that change faster cannot be read

}  // namespace

Measurements::Measurements(Document& document) : document_(document) {
  patience_.setSingleShot(true);
  patience_.setInterval(kPatienceMs);
  connect(&patience_, &QTimer::timeout, this, &Measurements::stopHurrying);
  connect(&document, &Document::modelChanged, this, [this] {
    document_.jobs().workers().discard(std::exchange(estimate_, {}));
    preview_ = {};
    layerOutputs_ = {};
    shares_ = {};
    advice_ = {};
  });
  connect(&document, &Document::workspaceChanged, this, [this] {
    estimate_.plan = preview_.plan = layerOutputs_.plan = shares_.plan = advice_.plan = nullptr;
    previewSeconds_ = 0;
  });
  Jobs& jobs = document.jobs();
  jobs.provide(JobKind::Measure, [this] { measure(); });
  jobs.provide(JobKind::Refine, [this] { refine(); });
  jobs.provide(JobKind::Advice, [this] { refreshAdvice(); });
  connect(&jobs, &Jobs::ended, this, [this, &jobs](JobKind kind, Outcome outcome) {
    if (kind == JobKind::Measure && outcome == Outcome::Cancelled) patience_.stop();
    if (kind == JobKind::Measure && outcome == Outcome::Failed) stopHurrying();
    if (kind == JobKind::Measure && outcome == Outcome::Done) jobs.reach(Phase::Previewed);
    if (kind == JobKind::Refine && outcome == Outcome::Done) jobs.reach(Phase::Complete);
  });
}

const LayerEstimate* Measurements::currentEstimate(size_t layer) const {
  if (!estimate_.plan) return nullptr;
  estimateHolds_.resize(estimate_.value->layers.size());
  std::optional<bool>& holds = estimateHolds_[layer];
  if (!holds.has_value()) holds = estimate_.holdsFor(document_.model().layers[layer], document_.plan());
  return *holds ? &estimate_.value->layers[layer] : nullptr;
}

void Measurements::measure() {
  estimateHolds_.clear();
  patience_.stop();
  document_.jobs().start(JobKind::Measure, "Quantizing",
                         [this, workspace = document_.workspace(), plan = document_.sharedPlan()](
                             const Job& job) { runMeasure(job, *workspace, plan); });
}

void Measurements::runMeasure(const Job& job, const Workspace& workspace, const SharedPlan& plan) {
  job.post([this, result = measured(estimatePlan(workspace, *plan, job.progress), plan)]() mutable {
    std::swap(estimate_, result);  // the former one is then freed on a worker
    estimateHolds_.clear();
    patience_.start();
    Q_EMIT layersChanged();
  });
  QElapsedTimer sinceStart;
  QElapsedTimer sincePosted;
  sinceStart.start();
  Preview whole = previewPlan(workspace, *plan, job.progress, [&](const Preview& partial) {
    if (sincePosted.isValid() && !sincePosted.hasExpired(kPartialIntervalMs)) return;
    sincePosted.start();
    job.post([this, result = measured(partial, plan)] { takePreview(result); });
  });
  job.post([this, result = measured(std::move(whole), plan), seconds = sinceStart.elapsed() / 1e3] {
    previewSeconds_ = std::max(previewSeconds_, seconds);
    takePreview(result);
  });
}

void Measurements::takePreview(const Measured<Preview>& preview) {
  preview_ = preview;
  Q_EMIT outputsChanged();
  stopHurrying();
}

void Measurements::stopHurrying() {
  patience_.stop();
  if (document_.jobs().reach(Phase::Unhurried)) Q_EMIT unhurried();
}

void Measurements::refine() {
  document_.jobs().start(
      JobKind::Refine, "Measuring each layer",
      [this, workspace = document_.workspace(), plan = document_.sharedPlan()](const Job& job) {
        job.post([this, result = measured(measureLayerOutputs(*workspace, *plan, job.progress), plan)] {
          layerOutputs_ = result;
          Q_EMIT layersChanged();
        });
        job.post([this, result = measured(measureErrorShares(*workspace, *plan, job.progress), plan)] {
          shares_ = result;
          Q_EMIT outputsChanged();
        });
        anticipateEdits(*workspace, *plan, job.progress.silent());
      });
}

void Measurements::refreshAdvice() {
  if (!estimate_.isFor(document_.sharedPlan())) return;
  measureInto(advice_, this, &Measurements::adviceChanged, document_, JobKind::Advice, "Checking the plan",
              [estimate = estimate_.value, reviews = document_.reviews().all()](
                  const Workspace& workspace, const Plan& plan, const Progress& /*progress*/) {
                return advise(workspace, plan, *estimate, [&](size_t layer) { return reviews[layer].get(); });
              });
}

}  // namespace quantscope

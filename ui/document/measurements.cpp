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
  connect(&document, &Document::modelChanged, this, &Measurements::forgetModel);
  connect(&document, &Document::workspaceChanged, this, &Measurements::forgetSamples);
  connect(&document, &Document::planChanged, this, &Measurements::measure);
  connect(&document.jobs(), &Jobs::ended, this, [this](JobKind kind, Outcome outcome) {
    if (kind == JobKind::Measure && outcome == Outcome::Cancelled) patience_.stop();
    if (kind == JobKind::Measure && outcome == Outcome::Failed) stopHurrying();
    if (outcome != Outcome::Done) return;
    if (kind == JobKind::Measure) refine();
    if (kind == JobKind::Refine) Q_EMIT completed();
    if (kind == JobKind::Review && !hurried_) refreshAdvice();
  });
}

const LayerEstimate* Measurements::currentEstimate(size_t layer) const {
  if (!estimate_.plan) return nullptr;
  estimateHolds_.resize(estimate_.value->layers.size());
  std::optional<bool>& holds = estimateHolds_[layer];
  if (!holds.has_value()) holds = estimate_.holdsFor(document_.model().layers[layer], document_.plan());
  return *holds ? &estimate_.value->layers[layer] : nullptr;
}

void Measurements::forgetModel() {
  document_.jobs().workers().discard(std::exchange(estimate_, {}));
  preview_ = {};
  layerOutputs_ = {};
  shares_ = {};
  advice_ = {};
}

void Measurements::forgetSamples() {
  estimate_.plan = preview_.plan = layerOutputs_.plan = shares_.plan = advice_.plan = nullptr;
  previewSeconds_ = 0;
}

void Measurements::measure() {
  Jobs& jobs = document_.jobs();
  jobs.drop(JobKind::Refine);
  jobs.drop(JobKind::Advice);
  estimateHolds_.clear();
  hurried_ = true;
  patience_.stop();
  jobs.start(JobKind::Measure, "Quantizing",
             [this, workspace = document_.workspace(), plan = document_.sharedPlan()](const Job& job) {
               runMeasure(job, *workspace, plan);
             });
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
  if (!std::exchange(hurried_, false)) return;
  refreshAdvice();
  Q_EMIT unhurried();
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
  document_.jobs().start(
      JobKind::Advice, "Checking the plan",
      [this, workspace = document_.workspace(), figures = estimate_,
       reviews = document_.reviews().all()](const Job& job) {
        const auto reviewOf = [&](size_t layer) { return reviews[layer].get(); };
        job.post([this, result = measured(advise(*workspace, *figures.plan, *figures.value, reviewOf),
                                          figures.plan)] {
          advice_ = result;
          Q_EMIT adviceChanged();
        });
      });
}

}  // namespace quantscope

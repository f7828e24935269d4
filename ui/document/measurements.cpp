#include "ui/document/measurements.h"

#include <QElapsedTimer>
#include <utility>

#include "core/advise/blame.h"
#include "core/runtime/runtime.h"
#include "core/study/layer_output.h"
#include "ui/document/predictions.h"
#include "ui/document/results.h"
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
    latency_ = {};
    advice_ = {};
  });
  connect(&document, &Document::workspaceChanged, this, [this] {
    estimate_.plan = preview_.plan = layerOutputs_.plan = shares_.plan = latency_.plan = advice_.plan =
        nullptr;
  });
  Jobs& jobs = document.jobs();
  jobs.provide(JobKind::Measure, [this] { measure(); });
  jobs.provide(JobKind::Refine, [this] { refine(); });
  jobs.provide(JobKind::Latency, [this] { timePlan(); });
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
  const auto onEstimate = [&](Estimate estimate) {
    job.post([this, result = measured(std::move(estimate), plan)]() mutable {
      std::swap(estimate_, result);  // the former one is then freed on a worker
      estimateHolds_.clear();
      if (!preview_.isFor(estimate_.plan)) patience_.start();
      Q_EMIT layersChanged();
    });
  };

  QElapsedTimer sincePosted;

  previewLive(workspace, *plan, job.progress, onEstimate, [&](Preview preview) {
    const bool isPartial = preview.quality.sampleCount < preview.totalSamples;
    if (isPartial && sincePosted.isValid() && !sincePosted.hasExpired(kPartialIntervalMs)) return;
    sincePosted.start();
    job.post([this, result = measured(std::move(preview), plan)] { takePreview(result); });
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
      });
}

void Measurements::timePlan() {
  // A CPU only imitates float16.
  if (document_.plan().precision == Precision::Float16 && Runtime::current().isOnCpu()) return;
  if (!preview_.value->notRun.empty() || latency_.isFor(document_.sharedPlan())) return;
  measureInto(
      latency_, this, &Measurements::outputsChanged, document_, JobKind::Latency, "Measuring latency",
      [](const Workspace& workspace, const Plan& plan, const Progress& progress) -> std::optional<Latency> {
        try {
          return measureLatency(workspace, plan, progress);
        } catch (const Error&) {
          return std::nullopt;  // an export says why
        }
      });
}

void Measurements::refreshAdvice() {
  const SharedPlan& current = document_.sharedPlan();
  if (!estimate_.isFor(current)) return;

  measureInto(advice_, this, &Measurements::adviceChanged, document_, JobKind::Advice, "Checking the plan",
              [estimate = estimate_.value, reviews = document_.reviews().all(),
               totals = document_.results().totals(), budget = document_.predictions().budget()](
                  const Workspace& workspace, const Plan& plan, const Progress& /*progress*/) {
                const Result result = totals.result();
                std::vector<Advice> advice = adviseOnCosts(plan, result);
                if (auto lost = result.losesTooMuch()
                                    ? adviseOnLoss(plan, *result.quality, budget.get(), result.missedLoss())
                                    : std::nullopt)
                  advice.insert(advice.begin(), std::move(*lost));
                const auto reviewOf = [&](size_t layer) { return reviews[layer].get(); };
                std::ranges::move(advise(workspace, plan, *estimate, reviewOf), std::back_inserter(advice));
                return advice;
              });
}

}  // namespace quantscope

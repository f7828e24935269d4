#include "ui/document/predictions.h"

#include "core/plan/edits.h"
#include "core/search/safeguards.h"
#include "ui/document/studies.h"

namespace quantscope {

Predictions::Predictions(Document& document) : document_(document) {
  connect(&document, &Document::modelChanged, this, [this] { costs_ = {}; });
  connect(&document, &Document::targetChanged, this, [this] {
    document_.jobs().workers().discard(std::exchange(budget_, nullptr));
    allottedFor_ = nullptr;
    suggestedFor_.reset();
    sensitivity_ = {};
    forecast_ = {};
    costs_ = {};
    suggestions_ = std::make_shared<const Suggestions>();
  });
  Jobs& jobs = document.jobs();
  jobs.provide(JobKind::Allot, [this] { allot(); });
  jobs.provide(JobKind::Predict, [this] { predict(); });
  connect(&jobs, &Jobs::ended, this, [this, &jobs](JobKind kind, Outcome outcome) {
    if (kind != JobKind::Allot) return;
    if (outcome == Outcome::Done) {
      jobs.offerTurn(kind);  // for the edits made meanwhile
    } else {
      allottedFor_ = nullptr;
    }
  });
}

const Forecast* Predictions::forecast() const {
  return forecast_.isFor(document_.sharedPlan()) ? forecast_.value.get() : nullptr;
}

const double* Predictions::latencyRatio() const {
  return latencyRatio_.isFor(document_.sharedPlan()) ? latencyRatio_.value.get() : nullptr;
}

void Predictions::allot() {
  if (std::exchange(allottedFor_, document_.sharedPlan()) == document_.sharedPlan() && budget_) return;
  const bool suggests = suggestedFor_ != onlyDefaults(document_.plan());
  document_.jobs().start(JobKind::Allot, "Allotting the error budget",
                         [this, workspace = document_.workspace(), plan = allottedFor_, isFirst = !budget_,
                          suggests](const Job& job) { runAllot(job, *workspace, plan, isFirst, suggests); });
}

void Predictions::runAllot(const Job& job, const Workspace& workspace, const SharedPlan& plan, bool isFirst,
                           bool suggests) {
  const auto post = [&](const BudgetOptions& options) {
    job.post([this, budget = errorBudgetOf(workspace, *plan, job.progress, options)] { takeBudget(budget); });
  };
  // GPTQ's gradients take all samples, and a few give a first picture.
  if (isFirst) post({.depth = GainRequest::Depth::Quick});
  post({});
  job.post([this, plan, safeguards = withSafeguards(workspace, *plan, job.progress).safeguards] {
    if (plan == document_.sharedPlan()) document_.adoptSafeguards(safeguards);
  });
  if (!suggests) return;
  job.post([this, plan,
            found = std::make_shared<const Suggestions>(allotSuggestions(workspace, *plan, job.progress))] {
    suggestions_ = found;
    suggestedFor_ = onlyDefaults(*plan);
    Q_EMIT suggestionsChanged();
  });
}

void Predictions::takeBudget(const std::shared_ptr<const ErrorBudget>& budget) {
  if (budget == budget_) return;
  document_.jobs().workers().discard(std::exchange(budget_, budget));
  predict();
}

void Predictions::predict() {
  if (!budget_ || !budget_->knowsTheModel()) return;
  const Measurements& figures = document_.measurements();
  document_.jobs().start(
      JobKind::Predict, "Predicting",
      [this, budget = budget_, plan = document_.sharedPlan(), sized = figures.estimate(),
       run = figures.preview(), timed = figures.latency(),
       mode = document_.studies().sensitivityMode()](const Job& job) {
        const bool wasTimed = timed.plan && *timed.value && timed.plan->target == plan->target;
        const double ratio = forecastLatency(*budget, *plan, wasTimed ? timed.plan.get() : nullptr,
                                             wasTimed ? (*timed.value)->ratio.value : 1);
        job.post([this, found = measured(ratio, plan)] {
          latencyRatio_ = found;
          Q_EMIT forecastChanged();
        });
        double scale = 1;
        if (sized.plan && run.plan && sized.plan->target == plan->target &&
            run.plan->target == plan->target) {
          const Forecast result = quantscope::forecast(*budget, *plan, *sized.plan, sized.value->fileBytes,
                                                       *run.plan, run.value->quality.steady);
          scale = result.scale;
          job.post([this, found = measured(result, plan)] {
            forecast_ = found;
            Q_EMIT forecastChanged();
          });
        }
        job.post([this, found = measured(predictSensitivity(budget, *plan, mode, scale), plan),
                  costs = measured(costsOf(*budget, *plan), plan)] {
          costs_ = costs;
          sensitivity_ = found;
          Q_EMIT sensitivityChanged();
        });
      });
}

}  // namespace quantscope

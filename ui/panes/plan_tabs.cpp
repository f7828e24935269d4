#include "ui/panes/plan_tabs.h"

#include "ui/document/diagnoses.h"
#include "ui/document/exports.h"
#include "ui/panes/advice_pane.h"
#include "ui/panes/defaults_pane.h"
#include "ui/panes/facts_pane.h"
#include "ui/panes/frontier_pane.h"
#include "ui/panes/metrics_pane.h"
#include "ui/panes/path_pane.h"
#include "ui/panes/result_panes.h"
#include "ui/panes/sensitivity_pane.h"
#include "ui/panes/time_pane.h"

namespace quantscope {
namespace {

QString withCount(const QString& title, size_t count) {
  return count > 0 ? title + QString(" (%1)").arg(count) : title;
}

}  // namespace

PlanTabs::PlanTabs(Document& document, QAction* tune) {
  setObjectName("planTabs");
  setDocumentMode(true);
  addTab(new SensitivityPane(document), "Sensitivity");
  const int path = addTab(new PathPane(document), "Along the model");
  addTab(new TimePane(document), "Time");
  const int frontier = addTab(new FrontierPane(document, tune), "Frontier");
  addTab(scrolling(new MetricsPane(document)), "Metrics");
  const int advice = addTab(scrolling(new AdvicePane(document)), "Advice");
  const int outputs = addTab(scrolling(new OutputsPane(document)), "Outputs");
  const int verdict = addTab(scrolling(new VerdictPane(document)), "Verdict");
  addTab(scrolling(new DefaultsPane(document)), "Defaults");
  addTab(scrolling(new FactsPane(document)), "Model");

  const Measurements& measurements = document.measurements();
  const auto count = [this, advice, outputs, &measurements] {
    const auto& hazards = measurements.advice().value;
    const auto& estimate = measurements.estimate().value;
    setTabText(advice, withCount("Advice", hazards ? hazards->size() : 0));
    setTabText(outputs, estimate && !estimate->warnings.empty() ? "Outputs ⚠" : "Outputs");
  };
  connect(&measurements, &Measurements::adviceChanged, this, count);
  connect(&document, &Document::modelChanged, this, count);
  connect(&document.diagnoses(), &Diagnoses::sampleTraced, this, [this, path] { setCurrentIndex(path); });
  connect(&document.exports(), &Exports::modelWritten, this, [this, verdict] { setCurrentIndex(verdict); });
  connect(&document.jobs(), &Jobs::started, this, [this, frontier](JobKind kind) {
    if (kind == JobKind::Tune) setCurrentIndex(frontier);
  });
}

}  // namespace quantscope

#include "ui/panes/plan_tabs.h"

#include "ui/document/document.h"
#include "ui/document/exports.h"
#include "ui/panes/advice_pane.h"
#include "ui/panes/path_pane.h"
#include "ui/panes/result_pane.h"
#include "ui/panes/sensitivity_pane.h"
#include "ui/panes/time_pane.h"

namespace quantscope {

PlanTabs::PlanTabs(Document& document) {
  setObjectName("planTabs");
  setDocumentMode(true);
  addTab(scrolling(new ResultPane(document)), "Result");
  addTab(scrolling(new AdvicePane(document)), "Advice");
  addTab(new PathPane(document), "Along the model");
  addTab(new SensitivityPane(document), "Sensitivity");
  addTab(new TimePane(document), "Time");

  const Measurements& measurements = document.measurements();
  const auto count = [this, &measurements] {
    const auto& advice = measurements.advice().value;
    setTabText(kAdvice, advice && !advice->empty() ? QString("Advice (%1)").arg(advice->size()) : "Advice");
  };
  connect(&measurements, &Measurements::adviceChanged, this, count);
  connect(&document, &Document::modelChanged, this, count);
  connect(&document.exports(), &Exports::modelWritten, this, [this] { setCurrentIndex(kResult); });
}

}  // namespace quantscope

#include "ui/inspector/inspector.h"

#include <QVBoxLayout>
#include <QWidget>

#include "ui/document/document.h"
#include "ui/document/focus.h"
#include "ui/inspector/defaults_page.h"
#include "ui/inspector/layer_figures.h"
#include "ui/inspector/layer_plots.h"
#include "ui/inspector/selection_controls.h"
#include "ui/widgets/fold.h"

namespace quantscope {

Inspector::Inspector(Document& document) {
  auto* ofLayer = new QWidget;
  auto* box = new QVBoxLayout(ofLayer);
  box->setContentsMargins(10, 6, 10, 4);
  box->setSpacing(2);
  box->addWidget(new SelectionControls(document));
  box->addWidget(new LayerPlots(document), 1);
  box->addWidget(new LayerSummary(document));
  box->addWidget(folded("Statistics", new LayerStatistics(document)));
  box->addWidget(folded("Every format", new FormatTrials(document)));
  addWidget(scrolling(new DefaultsPage(document)));
  addWidget(scrolling(ofLayer));

  const auto follow = [this, &focus = document.focus()] { setCurrentIndex(focus.layer() ? 1 : 0); };
  connect(&document.focus(), &Focus::selectionChanged, this, follow);
  connect(&document, &Document::modelChanged, this, follow);
}

}  // namespace quantscope

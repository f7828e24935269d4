#include "ui/inspector/inspector.h"

#include <QBoxLayout>
#include <QSettings>
#include <QSplitter>
#include <QTabWidget>

#include "ui/inspector/layer_figures.h"
#include "ui/inspector/layer_plots.h"
#include "ui/inspector/selection_controls.h"

namespace quantscope {

Inspector::Inspector(Document& document) : splitter_(new QSplitter(Qt::Vertical)), figures_(new QTabWidget) {
  figures_->setObjectName("layerFigures");
  figures_->setDocumentMode(true);
  figures_->addTab(scrolling(new LayerSummary(document)), "Summary");
  figures_->addTab(scrolling(new LayerStatistics(document)), "Statistics");
  figures_->addTab(new FormatTrials(document), "Every format");
  splitter_->addWidget(new LayerPlots(document));
  splitter_->addWidget(figures_);
  splitter_->setChildrenCollapsible(false);
  splitter_->setSizes({1100, 1000});
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->setSpacing(0);
  box->addWidget(new SelectionControls(document));
  box->addWidget(splitter_, 1);
}

void Inspector::saveState(QSettings& settings) const {
  settings.setValue("inspector/split", splitter_->saveState());
  settings.setValue("inspector/tab", figures_->currentIndex());
}

void Inspector::restoreState(const QSettings& settings) {
  splitter_->restoreState(settings.value("inspector/split").toByteArray());
  figures_->setCurrentIndex(settings.value("inspector/tab").toInt());
}

}  // namespace quantscope

#include "ui/window/workbench.h"

#include <QBoxLayout>
#include <QSettings>
#include <QSplitter>

#include "ui/document/document.h"
#include "ui/inspector/inspector.h"
#include "ui/panes/plan_tabs.h"
#include "ui/panes/summary_strip.h"
#include "ui/tree/tree_pane.h"
#include "ui/views/model_views.h"
#include "ui/window/commands.h"

namespace quantscope {

Workbench::Workbench(Document& document, const Commands& commands)
    : tree_(new TreePane(document, commands.layerMenu())),
      tabs_(new PlanTabs(document, commands.tune())),
      inspector_(new Inspector(document)),
      down_(new QSplitter(Qt::Vertical)),
      across_(new QSplitter(Qt::Horizontal)) {
  auto* views = new ModelViews(document, commands, tree_);
  down_->addWidget(views);
  down_->addWidget(tabs_);
  down_->setCollapsible(0, false);
  down_->setSizes({3700, 1900});
  auto* left = new QWidget;
  auto* column = new QVBoxLayout(left);
  column->setContentsMargins({});
  column->setSpacing(0);
  column->addWidget(new SummaryStrip(document));
  column->addWidget(down_, 1);
  across_->addWidget(left);
  across_->addWidget(inspector_);
  across_->setCollapsible(0, false);
  across_->setSizes({9600, 4060});
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->addWidget(across_);
  setFocusProxy(tree_);
  connect(&document, &Document::modelChanged, views, [views] { views->setCurrentIndex(0); });
}

void Workbench::saveState(QSettings& settings) const {
  settings.setValue("workbench/down", down_->saveState());
  settings.setValue("workbench/across", across_->saveState());
  settings.setValue("workbench/tab", tabs_->currentIndex());
  tree_->saveState(settings);
  inspector_->saveState(settings);
}

void Workbench::restoreState(const QSettings& settings) {
  down_->restoreState(settings.value("workbench/down").toByteArray());
  across_->restoreState(settings.value("workbench/across").toByteArray());
  tabs_->setCurrentIndex(settings.value("workbench/tab").toInt());
  tree_->restoreState(settings);
  inspector_->restoreState(settings);
}

}  // namespace quantscope

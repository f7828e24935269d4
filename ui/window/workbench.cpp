#include "ui/window/workbench.h"

#include <QAction>
#include <QBoxLayout>
#include <QSettings>
#include <QSplitter>

#include "ui/document/document.h"
#include "ui/goal/goal_strip.h"
#include "ui/goal/step_bar.h"
#include "ui/inspector/inspector.h"
#include "ui/panes/plan_tabs.h"
#include "ui/tree/tree_pane.h"
#include "ui/views/model_views.h"
#include "ui/widgets/fold.h"
#include "ui/window/commands.h"

namespace quantscope {

Workbench::Workbench(Document& document, const Commands& commands)
    : goal_(new GoalStrip(document)),
      tree_(new TreePane(document, commands.layerMenu())),
      tabs_(new PlanTabs(document)),
      down_(new QSplitter(Qt::Vertical)),
      across_(new QSplitter(Qt::Horizontal)) {
  auto* views = new ModelViews(document, commands, tree_);
  down_->addWidget(views);
  down_->addWidget(tabs_);
  down_->setCollapsible(0, false);
  down_->setSizes({3800, 1750});
  across_->addWidget(down_);
  across_->addWidget(new Inspector(document));
  across_->setCollapsible(0, false);
  across_->setSizes({9860, 3800});
  auto* box = new QVBoxLayout(this);
  box->setContentsMargins({});
  box->setSpacing(0);
  box->addWidget(goal_);
  box->addWidget(new StepBar(document, [this, &commands](NextStep::Kind step) { take(step, commands); }));
  box->addWidget(across_, 1);
  connect(commands.goal(), &QAction::triggered, goal_, &GoalStrip::focusGoal);
  setFocusProxy(tree_);
  connect(&document, &Document::modelChanged, views, [views] { views->setCurrentIndex(0); });
}

void Workbench::take(NextStep::Kind step, const Commands& commands) {
  using enum NextStep::Kind;
  if (step == ReadAdvice || step == ReadResult) {
    tabs_->setCurrentIndex(step == ReadAdvice ? PlanTabs::kAdvice : PlanTabs::kResult);
  } else if (step != Wait) {
    commands.actionFor(step)->trigger();
  }
}

void Workbench::saveState(QSettings& settings) const {
  settings.setValue("workbench/down", down_->saveState());
  settings.setValue("workbench/across", across_->saveState());
  settings.setValue("workbench/page", tabs_->currentIndex());
  tree_->saveState(settings);
  saveFolds(*this, settings);
}

void Workbench::restoreState(const QSettings& settings) {
  down_->restoreState(settings.value("workbench/down").toByteArray());
  across_->restoreState(settings.value("workbench/across").toByteArray());
  tabs_->setCurrentIndex(settings.value("workbench/page").toInt());
  tree_->restoreState(settings);
  restoreFolds(*this, settings);
}

}  // namespace quantscope

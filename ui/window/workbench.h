#pragma once

#include <QWidget>

#include "core/advise/guidance.h"

class QSettings;
class QSplitter;

namespace quantscope {

class Commands;
class Document;
class GoalStrip;
class PlanTabs;
class TreePane;

// All that shows an open model: the goal and the slider above the views, the plan's tabs below them, the
// inspector beside.
class Workbench : public QWidget {
 public:
  Workbench(Document& document, const Commands& commands);

  void saveState(QSettings& settings) const;
  void restoreState(const QSettings& settings);

 private:
  void take(NextStep::Kind step, const Commands& commands);

  GoalStrip* goal_;
  TreePane* tree_;
  PlanTabs* tabs_;
  QSplitter* down_;
  QSplitter* across_;
};

}  // namespace quantscope

#pragma once

#include <QWidget>

class QSettings;
class QSplitter;

namespace quantscope {

class Commands;
class Document;
class Inspector;
class PlanTabs;
class TreePane;

// All that shows an open model: totals above the views, the plan's tabs below them, the inspector beside.
class Workbench : public QWidget {
 public:
  Workbench(Document& document, const Commands& commands);

  void saveState(QSettings& settings) const;
  void restoreState(const QSettings& settings);

 private:
  TreePane* tree_;
  PlanTabs* tabs_;
  Inspector* inspector_;
  QSplitter* down_;
  QSplitter* across_;
};

}  // namespace quantscope

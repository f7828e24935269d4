#pragma once

#include <QKeySequence>
#include <QObject>
#include <functional>
#include <vector>

#include "core/advise/guidance.h"

class QAction;
class QMainWindow;
class QMenu;
class QToolBar;

namespace quantscope {

class Document;
class FileCommands;
class RecentFiles;

// The window's File, Edit, Layer and Plan menus and its toolbar, enabled as the document allows.
class Commands : public QObject {
 public:
  Commands(Document& document, FileCommands& files, const RecentFiles& recent, QMainWindow& window);

  QMenu& layerMenu() const { return *layerMenu_; }
  FileCommands& files() const { return files_; }
  QAction* goal() const { return steps_.at(NextStep::Kind::SetGoal); }
  QAction* actionFor(NextStep::Kind step) const { return steps_.at(step); }
  QAction* find() const { return find_; }

 private:
  using Condition = std::function<bool()>;

  // Without a condition, the action needs an open model.
  QAction* add(QMenu* menu, const QString& text, const QList<QKeySequence>& keys,
               const std::function<void()>& act, const Condition& condition = {});
  void addFileMenu(const RecentFiles& recent);
  void addExportMenu(QMenu* file);
  void addEditMenu();
  void addPlanMenu();
  void addToolBar();
  void tune();
  void update();

  Document& document_;
  FileCommands& files_;
  QMainWindow& window_;
  std::vector<std::pair<QAction*, Condition>> conditions_;
  std::map<NextStep::Kind, QAction*> steps_;
  QMenu* layerMenu_ = nullptr;
  QMenu* exportMenu_ = nullptr;
  QAction* open_ = nullptr;
  QAction* undo_ = nullptr;
  QAction* redo_ = nullptr;
  QAction* find_ = nullptr;
  QAction* suggestions_ = nullptr;
};

}  // namespace quantscope

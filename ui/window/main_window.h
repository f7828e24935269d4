#pragma once

#include <QEvent>
#include <QMainWindow>

#include "ui/document/recovery.h"
#include "ui/widgets/theme.h"
#include "ui/window/commands.h"
#include "ui/window/file_commands.h"
#include "ui/window/recent_files.h"

namespace quantscope {

class Workbench;

class MainWindow : public QMainWindow {
 public:
  // The document must outlive the window. `stateFolder` holds the layout, the recent files and the
  // copies of unsaved plans.
  MainWindow(Document& document, const QString& stateFolder);

 protected:
  bool eventFilter(QObject* watched, QEvent* event) override;
  void closeEvent(QCloseEvent* event) override;
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;

 private:
  void addPages();
  void addViewMenu();
  void addHelpMenu();
  void updateTitle();
  void restoreLayout();
  void saveLayout() const;

  Document& document_;
  QString settingsFile_;
  FileCommands files_;
  RecentFiles recent_;
  Recovery recovery_;
  Commands commands_;
  Workbench* workbench_ = nullptr;
  Theme theme_ = Theme::System;
  bool mayClose_ = false;
};

}  // namespace quantscope

#pragma once

#include <QWidget>

namespace quantscope {

class FileCommands;
class RecentFiles;

// What the window shows until a model is open.
class StartPage : public QWidget {
 public:
  StartPage(FileCommands& files, const RecentFiles& recent);

 private:
  QLayout* makeButtons(FileCommands& files);
  QLayout* makeRecentList(FileCommands& files, const RecentFiles& recent);
};

}  // namespace quantscope

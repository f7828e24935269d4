#include "ui/run_window.h"

#include <QApplication>
#include <QStandardPaths>

#include "ui/window/main_window.h"

namespace quantscope {

int runWindow(int& argc, char** argv, const Launch& launch) {
  const QApplication application(argc, argv);
  QApplication::setApplicationName("quantscope");
  QApplication::setDesktopFileName("quantscope");
  Document document;
  MainWindow window(document, QStandardPaths::writableLocation(QStandardPaths::AppConfigLocation));
  OpenRequest request = launch.sample ? bundledSample() : OpenRequest{launch.model};
  request.plan = launch.plan;
  if (!launch.sample || !launch.data.samples.empty()) request.data = launch.data;
  window.show();
  if (!request.model.empty()) document.open(request);
  return QApplication::exec();
}

}  // namespace quantscope

#include "ui/run_window.h"

#include <QApplication>
#include <QStandardPaths>
#include <clocale>

#include "core/plan/overlay.h"
#include "ui/window/main_window.h"

namespace quantscope {

int runWindow(int& argc, char** argv, const Launch& launch) {
  const QApplication application(argc, argv);
  std::setlocale(LC_NUMERIC, "C");  // Qt has set the user's, in which a model's "0.5" may be no number
  QApplication::setApplicationName("quantscope");
  QApplication::setDesktopFileName("quantscope");
  Document document;
  MainWindow window(document, QStandardPaths::writableLocation(QStandardPaths::AppConfigLocation));
  OpenRequest request = launch.sample ? bundledSample() : OpenRequest{launch.model};
  request.plan = launch.plan;
  request.data = overlaid(request.data, launch.data);
  window.show();
  if (!request.model.empty()) document.open(request);
  return QApplication::exec();
}

}  // namespace quantscope

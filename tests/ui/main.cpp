#include <QApplication>

#include "tests/support/suites.h"
#include "tests/ui/window_driver.h"

int main(int argc, char** argv) {
  quantscope::test::keepSettingsApart();
  const QApplication application(argc, argv);
  QApplication::setAttribute(Qt::AA_Use96Dpi);
  return quantscope::test::runSuite(QApplication::arguments());
}

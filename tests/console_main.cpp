#include <QCoreApplication>

#include "tests/support/suites.h"

int main(int argc, char** argv) {
  const QCoreApplication application(argc, argv);
  return quantscope::test::runSuite(QCoreApplication::arguments());
}

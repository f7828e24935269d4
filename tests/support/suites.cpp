#include "tests/support/suites.h"

#include <map>

namespace quantscope::test {
namespace {

std::map<QString, SuiteMaker>& suites() {
  static std::map<QString, SuiteMaker> byName;
  return byName;
}

}  // namespace

bool addSuite(const char* file, SuiteMaker make) {
  return suites().emplace(QString(file).section('/', -2).remove("_test.cpp"), make).second;
}

int runSuite(QStringList arguments) {
  const auto found = suites().find(arguments.value(1));
  if (found == suites().end()) {
    for (const auto& [name, make] : suites()) qInfo("%s", qPrintable(name));
    return 2;
  }
  arguments.removeAt(1);
  return QTest::qExec(found->second().get(), arguments);
}

}  // namespace quantscope::test

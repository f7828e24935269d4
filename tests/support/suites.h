#pragma once

#include <QTest>

namespace quantscope::test {

// Many suites share a program, which runs the one that its first argument names: `core_tests export/cost`.
using SuiteMaker = std::unique_ptr<QObject> (*)();
bool addSuite(const char* file, SuiteMaker make);
int runSuite(QStringList arguments);  // the others are Qt Test's

}  // namespace quantscope::test

#define QUANTSCOPE_SUITE(Suite)                              \
  const bool k##Suite##IsAdded = quantscope::test::addSuite( \
      __FILE__, []() -> std::unique_ptr<QObject> { return std::make_unique<Suite>(); });

#include "core/runtime/ort_message.h"

#include <QRegularExpression>
#include <QString>

namespace quantscope {

std::string withoutSourceCode(std::string_view message) {
  const QString place = R"([\w.]+\.(?:cc|cpp|cu|h|hpp):\d+ )";
  // Up to the balanced parameters, and what a compiler adds for lambdas and templates.
  const QString signature =
      R"([^(\n]*(\((?:[^()]|(?-1))*\))+(?: const)?(?:::<lambda\(.*?\)>)*(?: \[with .*?\])? )";
  const QString assertion = R"((?:.{1,200}? was false\. (?=\S))?)";
  static const std::pair<QRegularExpression, QString> kRules[]{
      {QRegularExpression(R"(\S*/)" + place + signature + assertion), ""},
      {QRegularExpression(R"(\S*?)" + place + R"(\S+ )" + assertion), ""},
      {QRegularExpression(
           R"(Non-zero status code returned while running (\S+) node\. Name:'' Status Message:)"),
       "A \\1 node failed:"},
      {QRegularExpression(
           R"(Non-zero status code returned while running (\S+) node\. Name:'(.*?)' Status Message:)"),
       R"(The \1 node "\2" failed:)"},
      {QRegularExpression(R"(\[ONNXRuntimeError\] : \d+ : \w+ : |Exception during \w+: )"), ""},
  };
  QString text = QString::fromUtf8(message);
  for (const auto& [pattern, replacement] : kRules) text.replace(pattern, replacement);
  return text.simplified().toStdString();
}

bool tellsOfNoMemory(std::string_view message) {
  static const QRegularExpression kPattern(
      R"(std::bad_alloc\s*$|Failed to allocate memory for requested buffer)");
  return QString::fromUtf8(message).contains(kPattern);
}

}  // namespace quantscope

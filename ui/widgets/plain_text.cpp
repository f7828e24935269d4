#include "ui/widgets/plain_text.h"

#include <QFile>

#include "core/base/text.h"

namespace quantscope {

QString shown(std::string_view text) {
  return QString::fromStdString(printable(text));
}

QString shownLines(std::string_view text) {
  QString result;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    result += shown(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  return result + shown(text);
}

QString asTooltip(const QString& text) {
  if (text.isEmpty()) return {};
  // Qt wraps only rich text, and would break a short tip into a narrow column.
  constexpr int kLongestUnwrapped = 70;
  const QString style = text.size() > kLongestUnwrapped ? "pre-wrap" : "pre";
  return "<p style='white-space:" + style + "'>" + text.toHtmlEscaped() + "</p>";
}

QString withoutMnemonics(QString text) {
  return text.replace('&', "&&");
}

QString fromPath(const std::filesystem::path& path) {
  return QFile::decodeName(path.c_str());
}

std::filesystem::path toPath(const QString& text) {
  return QFile::encodeName(text).toStdString();
}

}  // namespace quantscope

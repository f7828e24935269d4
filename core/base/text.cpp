#include "core/base/text.h"

#include <fmt/format.h>

#include <QString>
#include <algorithm>

namespace quantscope {

std::string printable(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) return std::string(text);
  QString result;
  for (const QChar character : QString::fromUtf8(text.data(), static_cast<qsizetype>(text.size()))) {
    const int code = character.unicode();
    const bool steersLines = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    if (character.category() == QChar::Other_Control || steersLines) {
      result += QString::fromStdString(fmt::format("\\u{:04x}", code));
    } else {
      result += character;
    }
  }
  return result.toStdString();
}

bool matchesGlob(std::string_view glob, std::string_view text) {
  const auto afterCharacter = [&](size_t at) {
    do ++at;
    while (at < text.size() && (text[at] & 0xc0) == 0x80);
    return at;
  };
  size_t inGlob = 0;
  size_t inText = 0;
  size_t star = std::string_view::npos;
  size_t starEnd = 0;
  while (inText < text.size()) {
    const bool more = inGlob < glob.size();
    if (more && glob[inGlob] == '*') {
      star = inGlob++;
      starEnd = inText;
    } else if (more && (glob[inGlob] == '?' || glob[inGlob] == text[inText])) {
      inText = glob[inGlob++] == '?' ? afterCharacter(inText) : inText + 1;
    } else if (star != std::string_view::npos) {
      inGlob = star + 1;
      inText = starEnd = afterCharacter(starEnd);
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*', inGlob) == std::string_view::npos;
}

std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string listed(std::span<const std::string> names, size_t most) {
  const size_t shown = std::min(names.size(), most);
  std::string result;
  for (size_t i = 0; i < shown; ++i) {
    if (i > 0) result += i + 1 == names.size() ? " and " : ", ";
    result += names[i];
  }
  if (shown < names.size()) result += fmt::format(" and {} more", names.size() - shown);
  return result;
}

}  // namespace quantscope

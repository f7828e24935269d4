#include "core/data/vocabulary.h"

#include <QString>

#include "core/base/text.h"

namespace quantscope {
namespace {

// GPT-2 writes a visible byte as its Latin-1 letter, and the others, in order, as the letters from U+0100 on.
char byteBehind(QChar letter) {
  const int hidden = letter.unicode() - 0x100;
  if (hidden < 0) return static_cast<char>(letter.unicode());
  return static_cast<char>(hidden <= 0x20 ? hidden : hidden <= 0x42 ? hidden - 0x21 + 0x7F : 0xAD);
}

}  // namespace

Vocabulary::Vocabulary(const std::filesystem::path& model) : Vocabulary(readTokenNames(model)) {}

Vocabulary::Vocabulary(NumberNames tokens) : tokens_(std::move(tokens)) {
  const auto marksWith = [&](std::string_view mark) {
    const auto marked = std::ranges::count_if(tokens_, [&](const auto& entry) {
      return entry.second.starts_with(mark) && entry.second.size() > mark.size();
    });
    return 20 * marked > std::ssize(tokens_);  // any vocabulary may have a few
  };
  if (marksWith("##")) spelling_ = Spelling::WordPieces;
  if (marksWith("Ġ")) spelling_ = Spelling::Bytes;
}

Fingerprint Vocabulary::identity() const {
  Fingerprint identity = 0;
  for (const auto& [number, token] : tokens_) identity = fingerprint(identity, number, token);
  return identity;
}

std::string Vocabulary::spell(const std::string& token) const {
  if (matchesGlob("<0x?\?>", token)) return QByteArray::fromHex(token.substr(3, 2).c_str()).toStdString();
  if (matchesGlob("<?*>", token) || matchesGlob("[?*]", token)) return {};
  if (spelling_ == Spelling::WordPieces) return token.starts_with("##") ? token.substr(2) : " " + token;
  QString letters = QString::fromStdString(token);
  if (spelling_ == Spelling::Characters) return token == "|" ? " " : letters.replace(u'▁', ' ').toStdString();
  std::string bytes;
  for (const QChar letter : letters) bytes += byteBehind(letter);
  return bytes;
}

std::string Vocabulary::textOf(std::span<const int64_t> tokens) const {
  std::string text;
  for (const int64_t token : tokens) {
    if (const auto found = tokens_.find(token); found != tokens_.end()) text += spell(found->second);
  }
  return QString::fromStdString(text).trimmed().toStdString();  // which mends a letter that was cut short
}

}  // namespace quantscope

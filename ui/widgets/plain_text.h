#pragma once

#include <QString>
#include <filesystem>
#include <string_view>

// Names come from models and files, so Qt must never read them as markup, mnemonics or line breaks.
namespace quantscope {

QString shown(std::string_view text);       // on one line, with control characters spelled out
QString shownLines(std::string_view text);  // the same, but line breaks stay
QString asTooltip(const QString& text);     // wrapped, and literal whatever it holds
QString withoutMnemonics(QString text);     // for menus, buttons and tabs

QString fromPath(const std::filesystem::path& path);
std::filesystem::path toPath(const QString& text);

}  // namespace quantscope

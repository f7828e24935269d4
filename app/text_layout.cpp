#include "app/text_layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "app/terminal.h"
#include "core/base/text.h"

namespace quantscope::cli {
namespace {

using Content = FigureTable::Content;

constexpr size_t kGap = 2;
constexpr size_t kNarrowestCut = 24;

// In terminal cells, which fmt counts when it pads: two for East Asian characters.
size_t cellsOf(std::string_view text) {
  const size_t roomy = 2 * text.size();
  return roomy - (fmt::formatted_size("{:{}}", text, roomy) - text.size());
}

bool continuesCharacter(char byte) {
  return (byte & 0xc0) == 0x80;
}

// The end of a name tells most, so two thirds of the room go to it.
std::string shortened(const std::string& name, size_t width) {
  if (cellsOf(name) <= width) return name;
  const std::string head = fmt::format("{:.{}}…", name, width / 3);
  std::string_view tail = std::string_view(name).substr(name.size() - std::min(name.size(), 4 * width));
  while (continuesCharacter(tail.front()) || cellsOf(head) + cellsOf(tail) > width) tail.remove_prefix(1);
  return head + std::string(tail);
}

// Wraps at spaces. The text starts in column `indent`, and so does each further line.
std::string wrapped(std::string_view text, size_t indent) {
  const size_t width = terminalWidth();
  if (width < indent + kNarrowestCut) return std::string(text);
  std::string result;
  for (size_t column = indent; !text.empty();) {
    const std::string_view word = text.substr(0, text.find(' '));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    if (column > indent) {
      const bool fits = column + 1 + cellsOf(word) <= width;
      result += fits ? " " : '\n' + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    result += word;
    column += cellsOf(word);
  }
  return result;
}

std::vector<size_t> columnWidths(const FigureTable& table) {
  std::vector<size_t> widths;
  for (const FigureTable::Column& column : table.columns) {
    widths.push_back(cellsOf(column.title));
    for (const std::string& cell : column.cells) widths.back() = std::max(widths.back(), cellsOf(cell));
  }
  // Text at the end wraps.
  if (table.columns.back().content == Content::Text) widths.back() = std::min(widths.back(), kNarrowestCut);
  const size_t total = std::accumulate(widths.begin(), widths.end(), kGap * (widths.size() - 1));
  const size_t room = terminalWidth();
  if (room > 0 && total > room && table.columns.front().content == Content::Name) {
    widths.front() -= std::min(total - room, widths.front() - std::min(widths.front(), kNarrowestCut));
  }
  return widths;
}

std::string lineOf(const FigureTable& table, const std::vector<size_t>& widths, std::optional<size_t> row) {
  std::string line;
  for (size_t i = 0; i < widths.size(); ++i) {
    const FigureTable::Column& column = table.columns[i];
    const std::string& cell = row ? column.cells[*row] : column.title;
    if (column.content == Content::Number) {
      line += fmt::format("{:>{}}", cell, widths[i]);
    } else if (column.content == Content::Text && i + 1 == widths.size()) {
      line += wrapped(cell, cellsOf(line));
    } else {
      line += fmt::format("{:<{}}", shortened(cell, widths[i]), widths[i]);
    }
    line.append(kGap, ' ');
  }
  return line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
}

}  // namespace

std::string layOut(const FigureTable& table) {
  if (table.columns.empty()) return {};
  const std::vector<size_t> widths = columnWidths(table);
  std::string text = lineOf(table, widths, std::nullopt);
  for (size_t row = 0; row < table.rowCount(); ++row) text += lineOf(table, widths, row);
  return text;
}

std::string layOut(const Facts& facts) {
  size_t width = 0;
  for (const auto& [label, value] : facts) width = std::max(width, cellsOf(label));
  std::string text;
  for (const auto& [label, value] : facts)
    text += paragraph(value, fmt::format("{:{}}", label, width + kGap));
  return text;
}

std::string paragraph(std::string_view text, std::string_view label) {
  return fmt::format("{}{}\n", label, wrapped(printable(text), cellsOf(label)));
}

void printBlocks(const std::vector<std::string>& blocks) {
  std::string text;
  for (const std::string& block : blocks) {
    if (!block.empty()) text += text.empty() ? block : '\n' + block;
  }
  print(text);
}

}  // namespace quantscope::cli

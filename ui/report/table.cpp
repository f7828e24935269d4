#include <algorithm>

#include "ui/report/pages.h"

namespace quantscope::pdf {
namespace {

using Content = FigureTable::Content;

constexpr double kPadding = 40;  // at each side of a cell
constexpr double kRowPadding = 15;

struct Cell {
  QStringList lines;
  double left;
  double width;
  Qt::Alignment alignment;
};

struct Row {
  std::vector<Cell> cells;
  Type type;

  double height() const {
    qsizetype lines = 1;
    for (const Cell& cell : cells) lines = std::max(lines, cell.lines.size());
    return lines * type.lineHeight() + 2 * kRowPadding;
  }

  void draw(QPainter& painter, const QRectF& area, bool atBottom) const {
    for (const Cell& cell : cells) {
      const double top = atBottom ? area.bottom() - kRowPadding - cell.lines.size() * type.lineHeight()
                                  : area.top() + kRowPadding;
      type.draw(painter, QRectF(area.left() + cell.left, top, cell.width, 0), cell.lines, cell.alignment);
    }
  }
};

Type boldOf(Type type) {
  type.bold = true;
  return type;
}

// Text is set off from a figure before it, which ends at the very edge of its column.
double indentOf(const FigureTable& table, size_t column) {
  const bool afterFigure = column > 0 && table.columns[column - 1].content == Content::Number;
  return afterFigure && table.columns[column].content != Content::Number ? 1.5 * kPadding : 0;
}

// A title may take two lines, so that it need not widen a column of short figures.
double naturalWidth(const FigureTable::Column& column, const Type& type, std::optional<size_t> boldRow) {
  const QString title = QString::fromStdString(column.title);
  double width = boldOf(type).widthOf(title);
  for (qsizetype space = title.indexOf(' '); space >= 0; space = title.indexOf(' ', space + 1)) {
    width = std::min(
        width, std::max(boldOf(type).widthOf(title.left(space)), boldOf(type).widthOf(title.mid(space + 1))));
  }
  for (size_t row = 0; row < column.cells.size(); ++row) {
    width = std::max(
        width, (row == boldRow ? boldOf(type) : type).widthOf(QString::fromStdString(column.cells[row])));
  }
  return width + 2 * kPadding + 2;
}

// Figures keep their width. Where room is short, the widest of the other columns give way, names last.
std::vector<double> columnWidths(const FigureTable& table, const Type& type, std::optional<size_t> boldRow) {
  std::vector<double> widths;
  std::vector<size_t> flexible;
  double room = Pages::kWidth;
  double shares = 0;
  const auto shareOf = [&](size_t i) { return table.columns[i].content == Content::Name ? 2.0 : 1.0; };
  for (size_t i = 0; i < table.columns.size(); ++i) {
    widths.push_back(naturalWidth(table.columns[i], type, boldRow) + indentOf(table, i));
    if (table.columns[i].content == Content::Number) {
      room -= widths[i];
    } else {
      flexible.push_back(i);
      shares += shareOf(i);
    }
  }
  std::ranges::sort(flexible, {}, [&](size_t i) { return widths[i] / shareOf(i); });
  for (const size_t i : flexible) {
    widths[i] = std::min(widths[i], std::max(room * shareOf(i) / shares, 15 * kPadding));
    room -= widths[i];
    shares -= shareOf(i);
  }
  // Spare room goes between the columns, not before a leading figure.
  const size_t first = widths.size() > 1 && table.columns.front().content == Content::Number ? 1 : 0;
  for (size_t i = first; i < widths.size(); ++i)
    widths[i] += room / static_cast<double>(widths.size() - first);
  return widths;
}

Row layOutRow(const FigureTable& table, const std::vector<double>& widths, std::optional<size_t> index,
              const Type& type) {
  Row row{{}, type};
  double left = 0;
  for (size_t i = 0; i < widths.size(); ++i) {
    const FigureTable::Column& column = table.columns[i];
    const QString text = QString::fromStdString(index ? column.cells[*index] : column.title);
    const double width = widths[i] - 2 * kPadding - indentOf(table, i);
    const bool figure = column.content == Content::Number;
    row.cells.push_back({figure && index ? QStringList{text}
                                         : type.wrapped(text, width, column.content == Content::Name ? 3 : 8),
                         left + kPadding + indentOf(table, i), width,
                         figure ? Qt::AlignRight : Qt::AlignLeft});
    left += widths[i];
  }
  return row;
}

}  // namespace

void addTable(Pages& pages, const FigureTable& table, const Type& type, std::optional<size_t> boldRow) {
  const std::vector<double> widths = columnWidths(table, type, boldRow);
  const Row header = layOutRow(table, widths, std::nullopt, boldOf(type));
  for (size_t index = 0; index < table.rowCount(); ++index) {
    const Row row = layOutRow(table, widths, index, index == boldRow ? boldOf(type) : type);
    if (index == 0 || row.height() > pages.roomLeft()) {
      pages.keepTogether(header.height() + row.height() * std::min<size_t>(3, table.rowCount() - index));
      pages.place(header.height(), [header](QPainter& painter, const QRectF& area) {
        header.draw(painter, area, /*atBottom=*/true);
        painter.fillRect(QRectF(area.left(), area.bottom() - 6, area.width(), 6), kMuted);
      });
    }
    pages.place(row.height(), [row, index](QPainter& painter, const QRectF& area) {
      if (index % 2 == 1) painter.fillRect(area, kShade);
      row.draw(painter, area, /*atBottom=*/false);
    });
  }
  pages.space(80);
}

void addTableSection(Pages& pages, const std::string& title, const std::string& introduction,
                     const FigureTable& table) {
  constexpr size_t kUnbrokenRows = 20;
  if (table.columns.empty()) return;
  const size_t together = table.rowCount() <= kUnbrokenRows ? table.rowCount() : kUnbrokenRows / 2;
  pages.heading(title, introduction, (together + 2) * (kSmall.lineHeight() + 2 * kRowPadding));
  addTable(pages, table);
}

}  // namespace quantscope::pdf

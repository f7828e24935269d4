#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "core/base/text_decoder.h"
#include "core/data/byte_source.h"

namespace quantscope {

struct TableRow {
  int64_t line = 0;
  std::vector<std::string> cells;  // trimmed, and without the empty ones at the end

  std::string_view cell(size_t column) const {
    return column < cells.size() ? std::string_view(cells[column]) : "";
  }
};

bool isSentence(std::string_view cell);

// Throws InputError for a cell that is no number.
[[noreturn]] void refuseCell(const TableRow& row, size_t column);

// Throws InputError for a line that is in an older encoding.
[[noreturn]] void refuseEncoding(int64_t line);

// Streams the rows of text as spreadsheets save it: any line ending, quoted cells, and commas, semicolons,
// tabs or spaces between them. Blank rows are left out.
class TableReader {
 public:
  static constexpr char kOneColumn = '\n';

  // For numbers. It finds the separator, and rows that start with # are comments.
  explicit TableReader(ByteSource bytes);
  // For sentences, where # and a quotation mark that encloses no whole cell are text.
  TableReader(std::string text, char separator);

  explicit TableReader(std::deque<TableRow> lines) : decode_(""), isProse_(true), ahead_(std::move(lines)) {}

  const TableRow* rowAhead(size_t count);  // that many past the next; null past the end
  // Skips the rows above the data. From there on, totals are left out, and so are the headings where they
  // come again, as in files that were joined.
  void startAt(size_t row, std::vector<std::string> headings);
  std::optional<TableRow> next();
  std::vector<TableRow> rest();

  const std::vector<std::string>& headings() const { return headings_; }  // may be empty
  const std::vector<int64_t>& totals() const { return totals_; }          // their lines
  char separator() const { return separator_; }
  int64_t bytesRead() const { return offset_; }

 private:
  bool refill();
  std::optional<char> peek();
  std::optional<char> take();
  void chooseSeparator();
  bool opensCell() const;
  void readQuoted(std::string& cell);
  TableRow readRow();

  ByteSource bytes_;
  int64_t offset_ = 0;
  TextDecoder decode_;
  bool isProse_ = false;
  std::string buffer_;
  size_t position_ = 0;
  int64_t line_ = 1;
  char separator_ = ',';
  std::deque<TableRow> ahead_;
  std::vector<std::string> headings_;
  size_t width_ = 0;
  std::vector<int64_t> totals_;
};

// Reads a table's numbers, with a decimal point or a decimal comma, and watches that it keeps to one.
class NumberReader {
 public:
  explicit NumberReader(char separator) : separator_(separator) {}

  static bool isNumber(std::string_view cell);
  static std::optional<double> valueOf(std::string_view cell);  // none for "1,234", which may mean either

  // Throws InputError that names the line and the column.
  double read(const TableRow& row, size_t column);
  // Throws InputError if every comma might as well set off thousands.
  void finish() const;

 private:
  char separator_;
  int64_t pointLine_ = 0;  // where a decimal point was first seen
  int64_t commaLine_ = 0;
  bool commaIsCertain_ = false;
  std::string firstWithComma_;
};

}  // namespace quantscope

#pragma once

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

// Whether the row starts with "Total" or the like, and so sums up the others.
bool isTotal(const TableRow& row);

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

  std::optional<TableRow> next();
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

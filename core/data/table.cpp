#include "core/data/table.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "core/base/error.h"
#include "core/base/parse.h"

namespace quantscope {
namespace {

constexpr int64_t kChunkBytes = 1 << 18;

std::string withoutQuotedText(std::string_view text) {
  std::string result;
  bool quoted = false;
  for (const char c : text) {
    if (c == '"') quoted = !quoted;
    if (!quoted) result += c;
  }
  return result;
}

struct WrittenNumber {
  double value = 0;
  char decimalMark = 0;  // none for a whole number
};

// Whether the marks in "12,345,678" stand before each three digits.
bool isGrouped(std::string_view whole, char mark) {
  if (whole.starts_with('-') || whole.starts_with('+')) whole.remove_prefix(1);
  const auto groups = split(whole, {&mark, 1});
  return groups.size() > 1 && !groups[0].empty() && groups[0].size() <= 3 && groups[0][0] != '0' &&
         std::all_of(groups.begin() + 1, groups.end(),
                     [](std::string_view group) { return group.size() == 3; });
}

std::string withPlainSigns(std::string_view cell) {
  // The minus sign, and the no-break, narrow and thin spaces.
  static constexpr auto kSigns = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"\u2212", "-"}, {"\u00a0", " "}, {"\u202f", " "}, {"\u2009", " "}});
  std::string text = lowercase(cell);
  for (const auto& [sign, plain] : kSigns) {
    for (size_t at = 0; (at = text.find(sign, at)) != std::string::npos;)
      text.replace(at, sign.size(), plain);
  }
  return std::string(trimmed(text));
}

std::optional<WrittenNumber> parseCell(std::string_view cell) {
  if (const auto plain = parseNumber<double>(cell))
    return WrittenNumber{*plain, cell.find('.') != std::string::npos ? '.' : '\0'};
  constexpr size_t kLongestNumber = 400;
  if (cell.size() > kLongestNumber) return std::nullopt;
  std::string text = withPlainSigns(cell);
  if (text == "true" || text == "false") return WrittenNumber{text == "true" ? 1.0 : 0.0};

  // The last mark is the decimal one, unless it is repeated.
  size_t decimal = text.find_last_of(".,");
  if (decimal != std::string::npos && text.find(text[decimal]) != decimal) decimal = std::string::npos;
  const char decimalMark = decimal == std::string::npos ? '\0' : text[decimal];
  std::string digits = text.substr(0, decimal);
  for (const char mark : {',', '.', ' ', '\''}) {
    if (isGrouped(digits, mark)) std::erase(digits, mark);
  }
  if (decimal != std::string::npos) digits += "." + text.substr(decimal + 1);
  const auto value = parseNumber<double>(digits);
  if (!value) return std::nullopt;
  return WrittenNumber{*value, decimalMark};
}

// Whether the row starts with "Total" or the like, and so sums up the others.
bool isTotal(const TableRow& row) {
  static constexpr std::array kWords{"total", "totals", "grand total", "subtotal", "sub-total",
                                     "sum",   "summe",  "gesamt",      "totale",   "totaal",
                                     "somme", "suma",   "合计",        "合計",     "Итого"};
  const auto first = std::ranges::find_if_not(row.cells, &std::string::empty);
  if (first == row.cells.end() || first->size() > 16) return false;
  const std::string word = lowercase(trimmed(std::string_view(*first).substr(0, first->find(':'))));
  return std::ranges::find(kWords, word) != kWords.end();
}

}  // namespace

bool isSentence(std::string_view cell) {
  // Some scripts have no spaces.
  return cell.find(' ') != std::string::npos ||
         std::ranges::count_if(cell, [](char c) { return (c & 0x80) != 0; }) > 12;
}

TableReader::TableReader(ByteSource bytes) : bytes_(std::move(bytes)), decode_(bytes_.text(0, 4)) {
  refill();
  if (buffer_.starts_with("PK\x03\x04") || buffer_.find('\0') != std::string::npos) {
    throw InputError("It is not text. From a spreadsheet, save it as CSV in UTF-8.");
  }
  chooseSeparator();
}

TableReader::TableReader(std::string text, char separator)
    : decode_(""), isProse_(true), buffer_(std::move(text)), separator_(separator) {}

bool TableReader::refill() {
  if (offset_ == bytes_.size) return false;
  const std::string chunk = bytes_.text(offset_, kChunkBytes);
  offset_ += std::ssize(chunk);
  buffer_ = decode_(chunk);
  position_ = 0;
  return !buffer_.empty();
}

std::optional<char> TableReader::peek() {
  if (position_ == buffer_.size() && !refill()) return std::nullopt;
  return buffer_[position_];
}

// Gives '\n' for any line ending.
std::optional<char> TableReader::take() {
  const std::optional<char> c = peek();
  if (!c) return c;
  ++position_;
  if (c != '\r' && c != '\n') return c;
  if (c == '\r' && peek() == '\n') ++position_;
  ++line_;
  return '\n';
}

// Goes by most of the lines in sight, since a title may hold any punctuation.
void TableReader::chooseSeparator() {
  const std::string text = withoutQuotedText(buffer_);
  std::vector<std::string_view> lines = split(text, "\r\n");
  for (std::string_view& line : lines) line = trimmed(line);
  std::erase_if(lines, [](std::string_view line) { return line.empty() || line.starts_with('#'); });
  if (lines.size() > 1 && offset_ < bytes_.size) lines.pop_back();  // cut short
  for (const char candidate : {';', '\t', '|', ','}) {
    const auto holders = std::ranges::count_if(
        lines, [&](std::string_view line) { return line.find(candidate) != std::string::npos; });
    const bool padsCommas = candidate == '\t' && text.find(",\t") != std::string::npos;
    // As in "cat;dog" under the headings "file,labels".
    const bool partsLabels = candidate != ',' && !lines.empty() &&
                             matchesGlob("*,label*", lowercase(lines.front())) &&
                             lines.front().find(candidate) == std::string::npos;
    if (2 * holders > std::ssize(lines) && !padsCommas && !partsLabels) {
      separator_ = candidate;
      return;
    }
  }
  separator_ = ' ';
}

// Of the quotation mark just taken. Corpora often have tabs between cells and no quoting at all.
bool TableReader::opensCell() const {
  if (!isProse_) return true;
  size_t closing = buffer_.find('"', position_);
  while (closing != std::string::npos && buffer_[closing + 1] == '"')
    closing = buffer_.find('"', closing + 2);
  if (closing == std::string::npos) return false;
  const std::string_view inside = std::string_view(buffer_).substr(position_, closing - position_);
  if (separator_ == '\t' && inside.find('\t') != std::string::npos && inside.find('\n') != std::string::npos)
    return false;
  const size_t next = buffer_.find_first_not_of(' ', closing + 1);
  return next == std::string::npos || buffer_[next] == separator_ || buffer_[next] == '\n' ||
         buffer_[next] == '\r';
}

void TableReader::readQuoted(std::string& cell) {
  const int64_t opened = line_;
  while (const auto c = take()) {
    if (c == '"' && peek() != '"') return;
    if (c == '"') take();
    cell += *c;
  }
  throw InputError(fmt::format("The quotation mark on line {} is never closed.", opened));
}

TableRow TableReader::readRow() {
  TableRow row{.line = line_};
  const bool comment = !isProse_ && peek() == '#';
  std::string cell;
  const auto endCell = [&] {
    const std::string_view text = trimmed(cell);
    if (!text.empty() || separator_ != ' ') row.cells.emplace_back(text);
    cell.clear();
  };
  for (auto c = take(); c && c != '\n'; c = take()) {
    if (!comment && c == separator_) {
      endCell();
    } else if (!comment && c == '"' && trimmed(cell).empty() && opensCell()) {
      readQuoted(cell);
    } else if (c != '\x1a') {  // the end-of-file mark of DOS
      cell += *c;
    }
  }
  // A spreadsheet's error is no comment.
  static constexpr std::array kErrors{"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"};
  if (!comment || std::ranges::any_of(kErrors, [&](const char* error) { return cell.starts_with(error); }))
    endCell();
  while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
  return row;
}

const TableRow* TableReader::rowAhead(size_t count) {
  while (ahead_.size() <= count && peek()) {
    TableRow row = readRow();
    const bool namesSeparator = row.line == 1 && row.cells.size() == 1 && row.cells[0].starts_with("sep=");
    const bool isFence = row.cells.size() == 1 && row.cells[0].starts_with("```");
    if (!row.cells.empty() && !namesSeparator && !isFence) ahead_.push_back(std::move(row));
  }
  return count < ahead_.size() ? &ahead_[count] : nullptr;
}

void TableReader::startAt(size_t row, std::vector<std::string> headings) {
  headings_ = std::move(headings);
  width_ = headings_.empty() && rowAhead(row) ? rowAhead(row)->cells.size() : headings_.size();
  ahead_.erase(ahead_.begin(), ahead_.begin() + std::min(row, ahead_.size()));
}

std::optional<TableRow> TableReader::next() {
  while (rowAhead(0)) {
    TableRow row = std::move(ahead_.front());
    ahead_.pop_front();
    if (isTotal(row) && (!isProse_ || (width_ > 1 && std::ranges::none_of(row.cells, isSentence)))) {
      totals_.push_back(row.line);
    } else if (row.cells != headings_) {
      return row;
    }
  }
  return std::nullopt;
}

std::vector<TableRow> TableReader::rest() {
  std::vector<TableRow> rows;
  while (std::optional<TableRow> row = next()) rows.push_back(std::move(*row));
  return rows;
}

bool NumberReader::isNumber(std::string_view cell) {
  return parseCell(cell).has_value();
}

std::optional<double> NumberReader::valueOf(std::string_view cell) {
  const auto number = parseCell(cell);
  if (!number || (number->decimalMark == ',' && isGrouped(cell, ','))) return std::nullopt;
  return number->value;
}

void refuseCell(const TableRow& row, size_t column) {
  const std::string_view cell = row.cell(column);
  const std::string problem =
      cell.empty() ? "is empty" : fmt::format("holds \"{}\", which is not a number", cell.substr(0, 40));
  throw InputError(fmt::format("Line {}, column {} {}. Give it a number, or remove the row.", row.line,
                               column + 1, problem));
}

void refuseEncoding(int64_t line) {
  throw InputError(fmt::format(
      "Line {} is not UTF-8. Save the file as UTF-8; a spreadsheet calls that \"CSV UTF-8\".", line));
}

double NumberReader::read(const TableRow& row, size_t column) {
  const std::string_view cell = row.cell(column);
  const auto number = parseCell(cell);
  if (!number || std::isnan(number->value)) refuseCell(row, column);
  if (number->decimalMark == '.' && pointLine_ == 0) pointLine_ = row.line;
  if (number->decimalMark == ',') {
    if (commaLine_ == 0) {
      commaLine_ = row.line;
      firstWithComma_ = cell;
    }
    commaIsCertain_ = commaIsCertain_ || separator_ == ';' || !isGrouped(cell, ',');
  }
  if (pointLine_ != 0 && commaLine_ != 0) {
    throw InputError(
        fmt::format("Line {} has a number with a point and line {} has \"{}\", so one of the marks may set "
                    "off thousands. Save the numbers with one decimal mark and no thousands separator.",
                    pointLine_, commaLine_, firstWithComma_));
  }
  return number->value;
}

void NumberReader::finish() const {
  if (commaLine_ == 0 || commaIsCertain_) return;
  throw InputError(fmt::format(
      "The comma in \"{}\" on line {} may be a decimal mark or set off thousands. Save the numbers with a "
      "decimal point and no thousands separator.",
      firstWithComma_, commaLine_));
}

}  // namespace quantscope

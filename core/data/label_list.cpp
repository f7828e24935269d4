#include "core/data/label_list.h"

#include <fmt/ranges.h>

#include <numeric>

#include "core/base/parse.h"
#include "core/data/input_roles.h"
#include "core/data/label_fit.h"
#include "core/data/listing.h"
#include "core/data/named_files.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostRowsAbove = 20;  // titles and headings
constexpr size_t kMostColumns = 64;    // that are tried for the files' names

class LabelList {
 public:
  LabelList(const ByteSource& bytes, const Model& model) : names_(model) {
    TableReader reader(bytes);
    takeHeadings(reader);
    rows_ = reader.rest();
    if (rows_.empty())
      throw InputError("It holds no class numbers. Write one for each sample, counting from 0.");
    if (reader.separator() == ' ' && headings_.size() <= 2) std::ranges::for_each(rows_, joinNameWithSpaces);
    separator_ = reader.separator();
    findLabelColumn();
    findNumberColumns(model);
  }

  LabelFile labelsFor(Files files) const {
    const std::optional<size_t> column = nameColumn(files);
    const std::vector<TableRow> rows = column ? rows_ : rowsInOrder();
    const auto cellsOf = [&](size_t row) {
      std::vector<std::string_view> cells{rows[row].cell(column_)};
      for (const size_t each : numberColumns_) cells.push_back(rows[row].cell(each));
      return cells;
    };
    std::vector<size_t> picks(rows.size());
    std::iota(picks.begin(), picks.end(), 0);
    if (column) {
      picks = namedBy(*column).rowsOf(
          files, [&](size_t row) { return rows[row].line; },
          [&](size_t a, size_t b) { return cellsOf(a) == cellsOf(b); });
    }
    std::vector<TableRow> picked;
    LabelFile file;
    for (const size_t row : picks) file.lines.push_back(picked.emplace_back(rows[row]).line);
    file.labels = numberColumns_.empty() ? labelsIn(picked, !column && isOneRow() ? 0 : column_)
                                         : numbersInColumns(picked);
    return file;
  }

 private:
  bool isLabel(const std::string& cell) const {
    return NumberReader::isNumber(cell) || (!cell.empty() && !labelsInCells({&cell, 1}, names_).empty());
  }

  bool isOneRow() const {
    return rows_.size() == 1 && headings_.empty() && isLabel(rows_.front().cells.front());
  }

  Labels labelsIn(const std::vector<TableRow>& rows, size_t column) const {
    std::vector<std::string> cells;
    cells.reserve(rows.size());
    for (const TableRow& row : rows) cells.emplace_back(row.cell(column));
    Labels labels = labelsInCells(cells, names_);
    if (labels.size() == rows.size()) return labels;
    // This says what is wrong with the cell.
    NumberReader numbers(',');
    numbers.read(rows[labels.size()], column);
    numbers.finish();
    refuseCell(rows[labels.size()], column);
  }

  Labels numbersInColumns(const std::vector<TableRow>& rows) const {
    NumberReader reader(separator_);
    Labels labels;
    for (const TableRow& row : rows) {
      Numbers numbers;
      for (const size_t column : numberColumns_) numbers.push_back(reader.read(row, column));
      labels.emplace_back(std::move(numbers));
    }
    reader.finish();
    return labels;
  }

  // Of each of the model's classes in turn, if the row names them all.
  std::vector<size_t> columnsOfClasses(const std::vector<std::string>& cells) const {
    std::map<int64_t, size_t> columns;
    for (size_t i = 0; i < cells.size(); ++i) {
      if (const auto number = NumberReader::isNumber(cells[i]) ? std::nullopt : names_.find(cells[i]))
        columns.emplace(*number, i);
    }
    std::vector<size_t> ordered;
    ordered.reserve(columns.size());
    for (const auto& [number, column] : columns) ordered.push_back(column);
    return ordered.size() > 1 && std::ssize(ordered) == names_.count() ? ordered : std::vector<size_t>();
  }

  // A column for each class, or as many columns of numbers as the model gives, perhaps behind an index.
  void findNumberColumns(const Model& model) {
    numberColumns_ = columnsOfClasses(headings_);
    const bool headsPoint =
        isHeaded_ && isNamed(headings_[column_], "y") && column_ > 0 && isNamed(headings_[column_ - 1], "x");
    if (!numberColumns_.empty() || (isHeaded_ && !headsPoint) || isOneRow()) return;
    const std::vector<std::string>& first = rows_.front().cells;
    for (size_t i = 0; i < first.size(); ++i) {
      if (NumberReader::isNumber(first[i])) numberColumns_.push_back(i);
    }
    if (!numberColumns_.empty() && !givesNumbers(model, std::ssize(numberColumns_)))
      numberColumns_.erase(numberColumns_.begin());
    // Two whole numbers are more likely an id and a class.
    const auto isId = [&](const TableRow& row) {
      return parseNumber<int64_t>(row.cell(numberColumns_.front())) > 1;
    };
    if (numberColumns_.size() < 2 || !givesNumbers(model, std::ssize(numberColumns_)) ||
        (numberColumns_.size() == 2 && !headsPoint && std::ranges::any_of(rows_, isId)))
      numberColumns_.clear();
  }

  // The headings are the last row near the top that heads labels, or else the last before the first label.
  void takeHeadings(TableReader& reader) {
    const auto holdsLabel = [&](const TableRow& row) {
      return std::ranges::any_of(row.cells, [&](const std::string& cell) { return isLabel(cell); });
    };
    size_t above = 0;
    while (reader.rowAhead(above) && !holdsLabel(*reader.rowAhead(above))) ++above;
    const TableRow* below = reader.rowAhead(above + 1);
    if (below && std::ranges::any_of(below->cells, NumberReader::isNumber) &&
        !columnsOfClasses(reader.rowAhead(above)->cells).empty())
      ++above;
    for (size_t i = 0; i < kMostRowsAbove && reader.rowAhead(i); ++i) {
      const TableRow& row = *reader.rowAhead(i);
      if (holdsLabel(row) || std::ranges::none_of(row.cells, headsLabels)) continue;
      if (row.cells == headings_) break;  // where files were joined
      headings_ = row.cells;
      above = i + 1;
    }
    if (above > 0) headings_ = reader.rowAhead(above - 1)->cells;
    reader.startAt(above, headings_);
  }

  static void joinNameWithSpaces(TableRow& row) {
    std::vector<std::string>& cells = row.cells;
    if (cells.size() <= 2 || !isSampleFile(cells.end()[-2])) return;
    cells = {fmt::format("{}", fmt::join(cells.begin(), cells.end() - 1, " ")), cells.back()};
  }

  void findLabelColumn() {
    const std::vector<std::string>& first = rows_.front().cells;
    auto headed = std::ranges::find_if(headings_, isLabelHeading);
    if (headed == headings_.end()) headed = std::ranges::find_if(headings_, headsLabels);
    // With fewer headings than cells, they are a title, or R has left out that of its row names.
    isHeaded_ = headed != headings_.end() && headings_.size() >= first.size();
    column_ = first.size() - 1;
    if (isHeaded_) {
      column_ = headed - headings_.begin();
    } else if (std::ranges::any_of(first, NumberReader::isNumber)) {
      while (!NumberReader::isNumber(first[column_])) --column_;
    }
  }

  NamedFiles namedBy(size_t column) const {
    NamedFiles named;
    for (size_t row = 0; row < rows_.size(); ++row) named.add(rows_[row].cell(column), row);
    return named;
  }

  // The column that names the most files. Numbers name files, as 7 does 7.png, only if they name each once:
  // otherwise they may count rows.
  std::optional<size_t> nameColumn(Files files) const {
    if (files.empty()) return std::nullopt;
    const TableRow& first = rows_.front();
    std::optional<size_t> best;
    std::pair<int64_t, bool> bestScore{0, false};
    for (size_t column = 0; column < std::min(first.cells.size(), kMostColumns); ++column) {
      if (column == column_ || std::ranges::count(numberColumns_, column) > 0) continue;
      const bool isText = !NumberReader::isNumber(first.cell(column));
      const NamedFiles byName = namedBy(column);
      // Such as a column that says "test" for each sample of test.npz.
      if (files.size() == 1 && byName.rowsNaming(files.front()).size() > 1) continue;
      const int64_t named = std::ranges::count_if(
          files, [&](const fs::path& file) { return !byName.rowsNaming(file).empty(); });
      if (!isText && (files.size() == 1 || named != std::ssize(files) || rows_.size() != files.size()))
        continue;
      const bool seemsNames =
          isText && files.size() > 1 && (column < column_ || isSampleFile(first.cell(column)));
      // Of two columns of numbers, the first is an index.
      if (const std::pair score(named, isText);
          (named > 0 || seemsNames) && (!best || score > bestScore || (!isText && score == bestScore))) {
        best = column;
        bestScore = score;
      }
    }
    return best;
  }

  std::vector<TableRow> rowsInOrder() const {
    const TableRow& first = rows_.front();
    if (isOneRow()) {
      std::vector<TableRow> rows;
      rows.reserve(first.cells.size());
      for (const std::string& cell : first.cells) rows.push_back({first.line, {cell}});
      return rows;
    }
    const int64_t numbers = std::ranges::count_if(first.cells, NumberReader::isNumber);
    if (numbers > 1 && !isHeaded_ && numberColumns_.empty() && NumberReader::isNumber(first.cells.front())) {
      throw InputError(
          fmt::format("Line {} has {} numbers. Write one on each line, or head their column \"label\".",
                      first.line, numbers));
    }
    for (const TableRow& row : rows_) {
      if (first.cells.size() == 1 && headings_.size() <= 1 && row.cells.size() > 1) {
        throw InputError(
            fmt::format("Line {} has more than one value. Write one class number on each line.", row.line));
      }
    }
    return rows_;
  }

  ClassNames names_;
  std::vector<std::string> headings_;
  std::vector<TableRow> rows_;
  char separator_ = ',';
  size_t column_ = 0;  // of the labels
  bool isHeaded_ = false;
  std::vector<size_t> numberColumns_;  // where a label takes several
};

}  // namespace

bool headsLabels(std::string_view heading) {
  return isLabelHeading(heading) ||
         isNamed(heading, "target category y class_id classid class_index label_id");
}

LabelFile readLabelList(const ByteSource& bytes, Files sampleFiles, const Model& model) {
  return LabelList(bytes, model).labelsFor(sampleFiles);
}

}  // namespace quantscope

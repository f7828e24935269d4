#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/data/labels.h"
#include "core/data/readers.h"
#include "core/data/table.h"

namespace quantscope {
namespace {

// pandas heads unnamed columns 0, 1, 2 and so on, after an empty heading for its index. Labels that were
// added to them have a heading of their own.
bool countsColumns(std::vector<std::string> cells) {
  const bool labelled = std::erase_if(cells, isLabelHeading) > 0;
  if (cells.empty()) return false;
  const size_t first = cells.front().empty() ? 1 : 0;
  for (size_t i = first; i < cells.size(); ++i) {
    if (cells[i] != std::to_string(i - first)) return false;
  }
  return labelled || first == 1 || cells.size() >= 3;
}

bool isHeading(const TableRow& row) {
  const auto numbers = std::ranges::count_if(row.cells, NumberReader::isNumber);
  const auto words = std::ssize(row.cells) - numbers - std::ranges::count(row.cells, "");
  return words > numbers && !row.cells.front().starts_with('#');
}

// The columns that make one array.
struct ColumnGroup {
  std::string name;
  std::vector<size_t> columns;
  SpillStore values;
};

struct Columns {
  std::vector<ColumnGroup> groups;
  std::optional<size_t> label;
  std::vector<size_t> text;  // names and remarks
  size_t needed = 0;         // cells that a row must have
};

// With several inputs, a column belongs to the one with the longest name that starts its heading.
const Port* inputHeaded(std::string_view heading, const std::vector<Port>& inputs) {
  const Port* best = nullptr;
  for (const Port& input : inputs) {
    if (heading.starts_with(input.name) && (!best || input.name.size() > best->name.size())) best = &input;
  }
  return best;
}

Columns assignColumns(const std::vector<std::string>& headings, const TableRow& first,
                      const std::vector<Port>& inputs, std::vector<std::string>& notes) {
  Columns result;
  for (size_t column = 0; column < std::max(headings.size(), first.cells.size()); ++column) {
    const std::string heading = headings.empty() ? "?" : headings[column];
    const bool isInput = std::ranges::find(inputs, heading, &Port::name) != inputs.end();
    const bool isText = !headings.empty() && !NumberReader::isNumber(first.cell(column));
    if (column == 0 && (heading.empty() || heading == "Unnamed: 0")) {
      notes.emplace_back("The first column has no heading, and was skipped as an index.");
    } else if (isLabelHeading(heading) && !isInput && !result.label) {
      result.label = column;
    } else if (isText) {
      result.text.push_back(column);
      notes.push_back(fmt::format("The column \"{}\" holds no numbers, and was skipped.", heading));
    } else {
      result.needed = column + 1;
      const Port* input = inputs.size() > 1 ? inputHeaded(heading, inputs) : nullptr;
      const std::string name = input ? input->name : "";
      auto group = std::ranges::find(result.groups, name, &ColumnGroup::name);
      if (group == result.groups.end()) group = result.groups.insert(group, {.name = name});
      group->columns.push_back(column);
    }
  }
  return result;
}

// Skips to the first row of numbers, which it returns.
TableRow skipHeadings(TableReader& table, std::vector<std::string>& notes) {
  std::vector<std::string> headings;
  size_t above = 0;
  const TableRow* row = nullptr;
  for (; (row = table.rowAhead(above)) && isHeading(*row); ++above) {
    // Below the row that heads the labels, words are units or remarks.
    if (headings.size() < 2 || std::ranges::none_of(headings, isLabelHeading)) headings = row->cells;
  }
  if (above > 1) notes.push_back(fmt::format("{} rows of text above the numbers were skipped.", above));
  if (row && headings.size() < row->cells.size() && countsColumns(row->cells)) {
    notes.push_back(fmt::format("Line {} counts 0, 1, 2 and so on, and was taken as headings.", row->line));
    headings = row->cells;
    row = table.rowAhead(++above);
  }
  if (!row) throw InputError("It holds no samples: no row of it is made of numbers.");
  if (headings.size() < row->cells.size()) headings.clear();  // a title
  table.startAt(above, std::move(headings));
  return *table.rowAhead(0);
}

void checkRow(const TableRow& row, const TableRow& first, size_t width, const Columns& columns) {
  if (row.cells.size() < columns.needed || row.cells.size() > width) {
    throw InputError(fmt::format("Line {} has {}, and line {} has {}. Give every row the same number.",
                                 row.line, counted(std::ssize(row.cells), "value"), first.line,
                                 first.cells.size()));
  }
  // A number shows that the column is no text, and that its first cell is a mistake.
  for (const size_t column : columns.text) {
    if (column < row.cells.size() && NumberReader::isNumber(row.cells[column])) refuseCell(first, column);
  }
}

}  // namespace

SampleFile readCsv(const std::filesystem::path& path, const ReadRequest& request) {
  const ByteSource bytes = fileBytes(path);
  TableReader table(bytes);
  SampleFile file{.fromText = true};
  const TableRow first = skipHeadings(table, file.notes);
  const std::vector<std::string>& headings = table.headings();
  Columns columns = assignColumns(headings, first, request.inputs, file.notes);

  NumberReader numbers(table.separator());
  std::vector<double> values;
  std::vector<std::string> labels;
  int64_t rows = 0;
  while (const std::optional<TableRow> row = table.next()) {
    checkRow(*row, first, std::max(headings.size(), first.cells.size()), columns);
    for (ColumnGroup& group : columns.groups) {
      values.clear();
      for (const size_t column : group.columns) values.push_back(numbers.read(*row, column));
      group.values.append({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)});
    }
    if (columns.label) labels.emplace_back(row->cell(*columns.label));
    file.lines.push_back(row->line);
    if (++rows % 256 == 0) request.progress.report("Reading samples", table.bytesRead(), bytes.size);
  }
  numbers.finish();
  for (const int64_t line : table.totals())
    file.notes.push_back(fmt::format("Line {} is a total, and was skipped.", line));
  file.labels = usableLabels(labels, file.lines, ClassNames(request.model, request.metadata), file.notes);
  if (!file.labels.empty())
    file.notes.push_back(fmt::format("The column \"{}\" was taken as the labels.", headings[*columns.label]));
  for (const ColumnGroup& group : columns.groups) {
    file.arrays.push_back(namedArray(
        group.name, {ElementType::Float64, {rows, std::ssize(group.columns)}, bytesIn(group.values)}));
  }
  return file;
}

}  // namespace quantscope

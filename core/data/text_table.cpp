#include "core/data/text_table.h"

#include <fmt/format.h>

#include <array>
#include <map>

#include "core/base/json.h"
#include "core/base/parse.h"
#include "core/base/units.h"
#include "core/data/input_roles.h"
#include "core/data/labels.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kLargestTextBytes = 256'000'000;
constexpr size_t kRowsInSight = 50;
constexpr size_t kBytesInSight = 1 << 20;
constexpr size_t kMostTitleRows = 10;

// As the common data sets have them, the likeliest first.
constexpr std::string_view kTextHeadings =
    "text sentence texts sentences content review comment comment_text tweet message messages conversations "
    "prompt document article body passage question query premise sentence1 sentence_a question1 text1 text_a";
// In the order in which they are spoken.
constexpr std::string_view kTurnHeadings =
    "system system_prompt instruction context prompt question input completion response answer chosen output";
constexpr auto kPairHeadings =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"sentence1", "sentence2"},
                                                                  {"sentence_a", "sentence_b"},
                                                                  {"premise", "hypothesis"},
                                                                  {"question1", "question2"},
                                                                  {"question", "sentence"},
                                                                  {"question", "context"},
                                                                  {"question", "passage"},
                                                                  {"query", "passage"},
                                                                  {"query", "document"},
                                                                  {"text", "text_pair"},
                                                                  {"text1", "text2"},
                                                                  {"text_a", "text_b"}});

bool hasExtension(const fs::path& path, std::string_view extensions) {
  return isNamed(path.extension().string(), extensions);
}

bool takesText(const std::vector<Port>& inputs) {
  const std::vector<Port> data = dataInputs(inputs);
  if (std::ranges::count(data, ElementType::String, &Port::type) > 0) return true;
  return std::ranges::any_of(data, [](const Port& input) {
    const bool isWhole = input.type == ElementType::Int64 || input.type == ElementType::Int32;
    return isWhole && (!input.shape || input.shape->size() == 1 || input.shape->size() == 2);
  });
}

bool isMostlyWords(const TableRow& row) {
  int64_t lead = 0;
  for (const std::string& cell : row.cells)
    lead += NumberReader::isNumber(cell) ? -std::ssize(cell) : std::ssize(cell);
  return lead > 0;
}

// Whether it holds for more than half of the first rows.
template <class Predicate>
bool holdsForMost(std::span<const TableRow> rows, const Predicate& predicate) {
  const auto first = rows.first(std::min(rows.size(), kRowsInSight));
  return 2 * std::ranges::count_if(first, predicate) > std::ssize(first);
}

std::vector<TableRow> rowsInSight(TableReader& reader) {
  std::vector<TableRow> rows;
  while (rows.size() < kRowsInSight && reader.rowAhead(rows.size()))
    rows.push_back(*reader.rowAhead(rows.size()));
  return rows;
}

std::deque<TableRow> linesOf(std::string_view text) {
  std::deque<TableRow> rows;
  int64_t number = 0;
  for (const std::string_view line : split(text, "\n")) {
    ++number;
    if (!trimmed(line).empty()) rows.push_back({number, {std::string(trimmed(line))}});
  }
  return rows;
}

// A conversation is a list of turns. A turn's content is a text, or a list of parts of which some are texts.
std::string textOf(const JsonValue& value) {
  if (value.kind == JsonValue::Kind::Object) {
    return textOf(value["content"] ? value["content"] : value["text"] ? value["text"] : value["value"]);
  }
  std::string text = value ? value.text : "";
  for (const JsonValue& turn : value.children) {
    const std::string more = turn.kind == JsonValue::Kind::Object ? textOf(turn) : "";
    text += (text.empty() || more.empty() ? "" : "\n") + more;
  }
  return text;
}

TextTable jsonTable(std::string_view text) {
  TextTable table;
  for (const TableRow& line : linesOf(text)) {
    JsonValue value;
    try {
      value = parseEditedJson(line.cells.front());
    } catch (const InputError&) {
      throw InputError(fmt::format("Line {} is not valid JSON. Write one object on each line.", line.line));
    }
    TableRow& row = table.rows.emplace_back(TableRow{line.line});
    value.key = "text";
    for (const JsonValue& member :
         value.kind == JsonValue::Kind::Object ? value.children : std::vector{value}) {
      const size_t column = table.column(member.key).value_or(table.headings.size());
      if (column == table.headings.size()) table.headings.push_back(member.key);
      row.cells.resize(std::max(row.cells.size(), column + 1));
      row.cells[column] = textOf(member);
    }
  }
  return table;
}

// The row with a wanted or a common heading, if only titles stand above it or it heads the labels too.
std::optional<size_t> knownHeadingRow(const std::vector<TableRow>& rows,
                                      const std::vector<std::string>& wanted) {
  const auto isKnown = [&](const std::string& cell) {
    return isNamed(cell, kTextHeadings) ||
           (!wanted.empty() && !NumberReader::isNumber(cell) && lowercase(cell) == lowercase(wanted.front()));
  };
  size_t widest = 0;
  for (size_t i = 0; i < std::min(rows.size(), kMostTitleRows); ++i) {
    const std::vector<std::string>& cells = rows[i].cells;
    const bool isBelowTitles = widest < std::max<size_t>(cells.size(), 2);
    if (std::ranges::any_of(cells, isKnown) && (isBelowTitles || std::ranges::any_of(cells, isLabelHeading)))
      return i;
    widest = std::max(widest, cells.size());
  }
  return std::nullopt;
}

// The number of cells that three rows in four have; 1 if there is none.
size_t usualWidth(std::span<const TableRow> rows) {
  rows = rows.first(std::min(rows.size(), kRowsInSight));
  std::map<size_t, size_t> counts;
  for (const TableRow& row : rows) {
    if (4 * ++counts[row.cells.size()] >= 3 * rows.size()) return row.cells.size();
  }
  return 1;
}

// Sentences are full of commas, so this goes by the headings, or else by rows of one width.
char chooseSeparator(const std::string& text, std::string_view candidates,
                     const std::vector<std::string>& wanted) {
  const auto rowsBy = [&](char separator) {
    TableReader reader(text.substr(0, kBytesInSight), separator);
    return rowsInSight(reader);
  };
  for (const char candidate : candidates) {
    const std::vector<TableRow> rows = rowsBy(candidate);
    const auto heading = knownHeadingRow(rows, wanted);
    if (heading && rows[*heading].cells.size() > 1) return candidate;
  }
  if (knownHeadingRow(rowsBy(TableReader::kOneColumn), wanted)) return TableReader::kOneColumn;
  for (const char candidate : candidates) {
    const std::vector<TableRow> rows = rowsBy(candidate);
    if (usualWidth(rows) > 1 || knownHeadingRow(rows, wanted)) return candidate;
  }
  return TableReader::kOneColumn;
}

// Headings are words above numbers, or single words above sentences.
bool headsOthers(const TableRow& row, std::span<const TableRow> others) {
  const bool isWords =
      std::ranges::none_of(row.cells, isSentence) && std::ranges::none_of(row.cells, NumberReader::isNumber);
  for (size_t column = 0; column < row.cells.size(); ++column) {
    const auto holds = [&](bool (*is)(std::string_view)) {
      return holdsForMost(others, [&](const TableRow& other) { return is(other.cell(column)); });
    };
    if (!NumberReader::isNumber(row.cells[column]) && holds(NumberReader::isNumber)) return true;
    if (isWords && holds(isSentence)) return true;
  }
  return false;
}

TextTable headedTable(TableReader reader, const std::vector<std::string>& wanted, bool isPlain) {
  const std::vector<TableRow> rows = rowsInSight(reader);
  if (rows.empty()) return {};
  const std::optional<size_t> known = knownHeadingRow(rows, wanted);
  const size_t usual = usualWidth(rows);
  const auto top =
      known ? rows.begin() + *known
            : std::ranges::find_if(rows, [&](const TableRow& row) { return row.cells.size() >= usual; });
  const bool isHeaded = isPlain ? known == 0U : known || headsOthers(*top, std::span(top + 1, rows.end()));
  reader.startAt(isHeaded  ? top - rows.begin() + 1
                 : isPlain ? 0
                           : top - rows.begin(),
                 isHeaded ? top->cells : std::vector<std::string>());
  TextTable table{reader.headings(), reader.rest()};
  const size_t width = isHeaded ? table.headings.size() : usual;
  for (const TableRow& row : table.rows) {
    if (row.cells.size() > width) {
      throw InputError(
          fmt::format("Line {} has {} cells, where the table has {}. Put its text in quotation marks.",
                      row.line, row.cells.size(), counted(static_cast<int64_t>(width), "column")));
    }
  }
  return table;
}

std::string describeColumns(const TextTable& table) {
  if (table.headings.empty())
    return counted(static_cast<int64_t>(table.width()), "column") + " without headings";
  std::vector<std::string> names;
  names.reserve(table.headings.size());
  for (const std::string& heading : table.headings) names.push_back(fmt::format("\"{}\"", heading));
  return "the columns " + listed(names, 12);
}

size_t wantedColumn(const TextTable& table, const std::string& name) {
  if (const auto column = table.column(name)) return *column;
  const size_t number = parseNumber<size_t>(name).value_or(0);
  if (number >= 1 && number <= table.width()) return number - 1;
  throw InputError(fmt::format("It has no column \"{}\". It has {}.", name, describeColumns(table)));
}

}  // namespace

bool holdsText(const fs::path& path, const ReadRequest& request) {
  if (hasExtension(path, ".jsonl .ndjson")) return true;
  if (!takesText(request.inputs)) return false;
  if (!request.settings.textColumns.empty() ||
      std::ranges::count(request.inputs, ElementType::String, &Port::type) > 0)
    return true;
  const std::string start = fileBytes(path).text(0, kBytesInSight);
  const std::string text = TextDecoder(start)(start);
  std::vector<TableRow> rows;
  for (const std::string_view line : split(text, "\r\n")) {
    if (trimmed(line).empty() || rows.size() == kRowsInSight) continue;
    TableRow& row = rows.emplace_back();
    for (const std::string_view word : split(line, " \t,;|\"")) row.cells.emplace_back(word);
  }
  return holdsForMost(rows, isMostlyWords);
}

std::string readText(const fs::path& path) {
  const ByteSource bytes = fileBytes(path);
  if (bytes.size > kLargestTextBytes) {
    throw InputError(
        fmt::format("It has {}, and a text may have {}. Give a part of it: a few hundred samples are enough.",
                    formatBytes(bytes.size), formatBytes(kLargestTextBytes)));
  }
  const std::string stored = bytes.text(0, bytes.size);
  TextDecoder decode(stored);
  std::string text = decode(stored);
  if (text.starts_with("PK\x03\x04") || text.find('\0') != std::string::npos)
    throw InputError("It is not text. From a spreadsheet, save it as CSV in UTF-8.");
  size_t kept = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
  if (decode.hasFailed()) {
    const std::string_view before = std::string_view(text).substr(0, text.find(TextDecoder::kUndecodable));
    refuseEncoding(1 + std::ranges::count(before, '\n'));
  }
  return text;
}

std::optional<size_t> TextTable::column(std::string_view heading) const {
  auto found = std::ranges::find(headings, heading);
  if (found == headings.end()) found = std::ranges::find(headings, lowercase(heading), lowercase);
  return found == headings.end() ? std::nullopt : std::optional<size_t>(found - headings.begin());
}

size_t TextTable::width() const {
  return headings.empty() ? usualWidth(rows) : headings.size();
}

TextTable readTextTable(const fs::path& path, const std::vector<std::string>& wanted) {
  std::string text = readText(path);
  if (hasExtension(path, ".jsonl .ndjson")) return jsonTable(text);
  const bool mayBePlain = hasExtension(path, ".txt") && wanted.empty();
  const char separator = chooseSeparator(text, mayBePlain ? "\t" : "\t,;|", wanted);
  if (mayBePlain && separator == TableReader::kOneColumn)
    return headedTable(TableReader(linesOf(text)), wanted, true);
  return headedTable(TableReader(std::move(text), separator), wanted, false);
}

std::vector<size_t> textColumnsOf(const TextTable& table, const std::vector<std::string>& wanted) {
  std::vector<size_t> columns;
  columns.reserve(wanted.size());
  for (const std::string& name : wanted) columns.push_back(wantedColumn(table, name));
  if (!columns.empty()) return columns;
  for (const auto& [first, second] : kPairHeadings) {
    if (table.column(first) && table.column(second)) return {*table.column(first), *table.column(second)};
  }
  for (const std::string_view heading : split(kTextHeadings, " ")) {
    if (const auto column = table.column(heading)) return {*column};
  }
  if (table.width() == 1) return {0};
  for (size_t column = 0; column < table.width(); ++column) {
    if (holdsForMost(table.rows, [&](const TableRow& row) { return isSentence(row.cell(column)); }))
      columns.push_back(column);
  }
  if (columns.size() == 1) return columns;
  throw InputError(
      fmt::format("It has {}, and which holds the text is unclear. Name the text column (--text-column), or "
                  "two for pairs.",
                  describeColumns(table)));
}

std::vector<size_t> runningTextColumnsOf(const TextTable& table, const std::vector<std::string>& wanted) {
  std::vector<size_t> turns;
  for (const std::string_view heading : split(kTurnHeadings, " ")) {
    if (const auto column = table.column(heading)) turns.push_back(*column);
  }
  // Data sets often hold the whole exchange once more, under one of these.
  const bool hasWhole = table.column("text") || table.column("messages");
  return wanted.empty() && turns.size() > 1 && !hasWhole ? turns : textColumnsOf(table, wanted);
}

}  // namespace quantscope

#include "core/base/parse.h"
#include "core/data/input_roles.h"
#include "core/data/labels.h"
#include "core/data/source.h"
#include "core/data/text_table.h"
#include "core/data/tokens.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

using Rows = std::vector<std::vector<std::string>>;  // for each part, the cells that are fed
using ColumnChoice = std::function<std::vector<size_t>(const TextTable&)>;

std::vector<std::string> cellsOf(const TextTable& table, size_t column) {
  std::vector<std::string> cells;
  cells.reserve(table.rows.size());
  for (const TableRow& row : table.rows) cells.emplace_back(row.cell(column));
  return cells;
}

// The column headed so, or else the only other one, if it holds nothing but the model's classes.
std::optional<size_t> labelColumnOf(const TextTable& table, const std::vector<size_t>& fed,
                                    const ClassNames& names) {
  const auto headed = std::ranges::find_if(table.headings, isLabelHeading);
  if (headed != table.headings.end()) return headed - table.headings.begin();
  std::vector<size_t> fitting;
  for (size_t column = 0; column < table.width(); ++column) {
    const bool fits =
        std::ranges::count(fed, column) == 0 && std::ssize(table.rows) > names.count() && names.count() > 0 &&
        std::ranges::all_of(classesOf(cellsOf(table, column), names),
                            [&](const auto& label) { return label.value_or(INT64_MAX) < names.count(); });
    if (fits) fitting.push_back(column);
  }
  return fitting.size() == 1 ? std::optional(fitting.front()) : std::nullopt;
}

void addLabels(const TextTable& table, size_t column, const ClassNames& names, Source& source) {
  std::vector<int64_t> lines(table.rows.size());
  std::ranges::transform(table.rows, lines.begin(), &TableRow::line);
  const Labels labels = usableLabels(cellsOf(table, column), lines, names, source.notes);
  source.labels.insert(source.labels.end(), labels.begin(), labels.end());
  if (table.headings.empty() || !isLabelHeading(table.headings[column]))
    source.notes.push_back(
        fmt::format("Column {} holds the model's classes, and was taken as the labels.", column + 1));
}

// Of each column that was not asked for, and has more text than those that are fed.
void noteUnusedText(const TextTable& table, const std::vector<size_t>& fed, Source& source) {
  const auto lengthOf = [&](size_t column) {
    size_t length = 0;
    for (const TableRow& row : table.rows) length += row.cell(column).size();
    return length;
  };
  size_t used = 0;
  for (const size_t column : fed) used += lengthOf(column);
  for (size_t column = 0; column < table.headings.size(); ++column) {
    if (lengthOf(column) > used) {
      source.notes.push_back(fmt::format(
          "The column \"{}\" has most of the text, and was not used. --text-column names the columns to use.",
          table.headings[column]));
    }
  }
}

// Gives the source a part for each row that has text.
Rows readRows(Files files, const ReadRequest& request, const ColumnChoice& choose, Source& source) {
  const ClassNames names(request.model, request.metadata);
  Rows rows;
  int64_t empty = 0;
  for (size_t file = 0; file < files.size(); ++file) {
    request.progress.report("Reading text", static_cast<int64_t>(file), std::ssize(files));
    reading("samples", files[file], [&] {
      TextTable table = readTextTable(files[file], request.settings.textColumns);
      if (table.rows.empty()) return;
      const std::vector<size_t> fed = choose(table);
      empty += static_cast<int64_t>(std::erase_if(table.rows, [&](const TableRow& row) {
        return std::ranges::all_of(fed, [&](size_t column) { return row.cell(column).empty(); });
      }));
      if (const auto column = labelColumnOf(table, fed, names)) addLabels(table, *column, names, source);
      if (request.settings.textColumns.empty()) noteUnusedText(table, fed, source);
      for (const TableRow& row : table.rows) {
        source.parts.push_back({file, row.line});
        rows.emplace_back();
        for (const size_t column : fed) rows.back().emplace_back(row.cell(column));
      }
    });
  }
  if (rows.empty()) throw InputError("It holds no samples: no row of it has text.");
  if (empty > 0) source.notes.push_back(fmt::format("Rows without text were skipped: {}.", empty));
  return rows;
}

ColumnChoice textColumns(const ReadRequest& request) {
  return [&](const TextTable& table) { return textColumnsOf(table, request.settings.textColumns); };
}

Array cellFor(const Port& input, const std::string& cell, int64_t line) {
  if (input.type == ElementType::String)
    return {.type = ElementType::String, .string = [cell](int64_t) { return cell; }};
  NumberReader numbers(',');
  return arrayOf(Tensor::of<double>(ElementType::Float64, {}, {numbers.read({line, {cell}}, 0)}));
}

// A lone input takes the text column, and each of several the column of its name.
Source stringSource(Files files, const ReadRequest& request) {
  const std::vector<Port> inputs = dataInputs(request.inputs);
  const auto choose = [&](const TextTable& table) {
    std::vector<size_t> columns;
    for (const Port& input : inputs) {
      if (const auto column = table.column(input.name)) columns.push_back(*column);
    }
    const std::vector<std::string>& wanted = request.settings.textColumns;
    if (columns.size() < inputs.size() || !wanted.empty()) columns = textColumnsOf(table, wanted);
    if (columns.size() == inputs.size()) return columns;
    throw InputError(fmt::format("The model has {}. Head a column with the name of each, such as \"{}\".",
                                 counted(std::ssize(inputs), "input"), inputs.back().name));
  };
  ReadRequest headed = request;
  if (inputs.size() > 1 && headed.settings.textColumns.empty())
    headed.settings.textColumns = {inputs.front().name};
  Source source{Holds::OneSample};
  const auto rows = std::make_shared<const Rows>(readRows(files, headed, choose, source));
  source.open = [=, parts = source.parts](const std::vector<size_t>&, const Progress&) -> Source::Reader {
    return [=](size_t part, const Progress&) {
      SampleFile file{.thumbnail = [=] { return Thumbnail{.tokens = (*rows)[part]}; }};
      for (size_t i = 0; i < inputs.size(); ++i)
        file.arrays.push_back(sampleFor(inputs[i], cellFor(inputs[i], (*rows)[part][i], parts[part].line)));
      return file;
    };
  };
  return source;
}

Source sentenceSource(Files files, const ReadRequest& request, const Tokenizer& tokenizer) {
  Source source{Holds::OneSample};
  const auto rows = std::make_shared<const Rows>(readRows(files, request, textColumns(request), source));
  source.open = [rows, tokenizer](const std::vector<size_t>& wanted,
                                  const Progress& progress) -> Source::Reader {
    Rows chosen;
    for (const size_t part : wanted) chosen.push_back((*rows)[part]);
    return [tokenizer, wanted, encoded = tokenizer.encode(chosen, progress)](size_t part, const Progress&) {
      SampleFile file = tokenizer.sampleOf(encoded, std::ranges::lower_bound(wanted, part) - wanted.begin());
      file.notes = encoded->notes;
      return file;
    };
  };
  return source;
}

// A table's rows follow each other as paragraphs.
std::string runningTextOf(const fs::path& file, const ReadRequest& request, std::vector<std::string>& notes) {
  const std::vector<std::string>& wanted = request.settings.textColumns;
  if (lowercase(file.extension().string()) == ".txt" && wanted.empty())
    return reading("samples", file, [&] { return readText(file); });
  const auto choose = [&](const TextTable& table) { return runningTextColumnsOf(table, wanted); };
  Source table;
  std::string text;
  for (const auto& row : readRows({&file, 1}, request, choose, table)) {
    for (const std::string& cell : row) text += cell.empty() ? "" : cell + "\n\n";
  }
  notes.insert(notes.end(), table.notes.begin(), table.notes.end());
  return text;
}

Source passageSource(Files files, const ReadRequest& request, const Tokenizer& tokenizer) {
  Source source{Holds::OneSample};
  std::vector<std::string> texts;
  for (const fs::path& file : files) texts.push_back(runningTextOf(file, request, source.notes));
  const auto encoded = tokenizer.cutIntoPassages(texts, request.progress);
  source.notes.insert(source.notes.end(), encoded->notes.begin(), encoded->notes.end());
  for (const auto& passage : encoded->samples)
    source.parts.push_back({static_cast<size_t>(passage.at("text"))});
  source.open = [encoded, tokenizer](const std::vector<size_t>&, const Progress&) -> Source::Reader {
    return [=](size_t part, const Progress&) { return tokenizer.sampleOf(encoded, part); };
  };
  return source;
}

}  // namespace

Source textSource(Files files, const ReadRequest& request) {
  if (std::ranges::count(request.inputs, ElementType::String, &Port::type) > 0)
    return stringSource(files, request);
  const Tokenizer tokenizer(request);
  Source source =
      (tokenizer.isForLanguageModel() ? passageSource : sentenceSource)(files, request, tokenizer);
  source.companions = tokenizer.files();
  return source;
}

}  // namespace quantscope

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

std::optional<int64_t> classOf(std::string_view cell, const ClassNames& names) {
  const auto number = parseNumber<double>(cell);
  if (!number) return names.find(cell);
  const bool isClass = *number >= 0 && *number <= INT32_MAX && *number == static_cast<int32_t>(*number);
  return isClass ? std::optional(static_cast<int64_t>(*number)) : std::nullopt;
}

// The column headed so, or else the only other one, if it holds nothing but the model's classes.
std::optional<size_t> labelColumnOf(const TextTable& table, const std::vector<size_t>& fed,
                                    const ClassNames& names) {
  const auto headed = std::ranges::find_if(table.headings, isLabelHeading);
  if (headed != table.headings.end()) return headed - table.headings.begin();
  std::vector<size_t> fitting;
  for (size_t column = 0; column < table.width(); ++column) {
    const bool fits = std::ranges::count(fed, column) == 0 && std::ssize(table.rows) > names.count() &&
                      std::ranges::all_of(table.rows, [&](const TableRow& row) {
                        return classOf(row.cell(column), names).value_or(INT64_MAX) < names.count();
                      });
    if (fits) fitting.push_back(column);
  }
  return fitting.size() == 1 ? std::optional(fitting.front()) : std::nullopt;
}

// Calibration needs no labels, so those that cannot be used are no reason to refuse the text.
void addLabels(const TextTable& table, const std::vector<size_t>& fed, const ClassNames& names,
               Source& source) {
  const std::optional<size_t> column = labelColumnOf(table, fed, names);
  if (!column) return;
  for (const TableRow& row : table.rows) {
    const std::optional<int64_t> label = classOf(row.cell(*column), names);
    if (!label) {
      source.notes.push_back(fmt::format(
          "The labels were not used: \"{}\" on line {} is neither a class number nor a name in config.json.",
          row.cell(*column), row.line));
      return;
    }
    source.labels.push_back(*label);
  }
  if (table.headings.empty() || !isLabelHeading(table.headings[*column]))
    source.notes.push_back(
        fmt::format("Column {} holds the model's classes, and was taken as the labels.", *column + 1));
}

// Gives the source a part for each row that has text.
Rows readRows(Files files, const ReadRequest& request, const ColumnChoice& choose, Source& source) {
  const ClassNames names(request.model);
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
      addLabels(table, fed, names, source);
      for (const TableRow& row : table.rows) {
        source.parts.push_back({file, row.line});
        rows.emplace_back();
        for (const size_t column : fed) rows.back().emplace_back(row.cell(column));
      }
    });
  }
  if (rows.empty()) throw InputError("It holds no samples: no row of it has text.");
  if (empty > 0) source.notes.push_back(fmt::format("Rows without text were skipped: {}.", empty));
  if (source.labels.size() != rows.size()) source.labels.clear();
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
      SampleFile file{.glimpse = [=] { return Glimpse{.tokens = (*rows)[part]}; }};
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
std::string runningTextOf(const fs::path& file, const ReadRequest& request) {
  if (lowercase(file.extension().string()) == ".txt" && request.settings.textColumns.empty())
    return reading("samples", file, [&] { return readText(file); });
  Source ignored;
  std::string text;
  for (const auto& row : readRows({&file, 1}, request, textColumns(request), ignored)) {
    for (const std::string& cell : row) text += cell + "\n\n";
  }
  return text;
}

Source passageSource(Files files, const ReadRequest& request, const Tokenizer& tokenizer) {
  std::vector<std::string> texts;
  for (const fs::path& file : files) texts.push_back(runningTextOf(file, request));
  const auto encoded = tokenizer.cutIntoPassages(texts, request.progress);
  Source source{.holds = Holds::OneSample, .notes = encoded->notes};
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

#pragma once

#include "core/data/readers.h"
#include "core/data/table.h"

// Files of sentences. These throw InputError, without the file's name.
namespace quantscope {

// Whether a .txt, .csv, .tsv or .jsonl file holds text for this model, rather than rows of numbers.
bool holdsText(const std::filesystem::path& path, const ReadRequest& request);

// As UTF-8, with \n at the end of each line.
std::string readText(const std::filesystem::path& path);

// Rows under headings. Plain lines are one column, and the keys of JSON lines are headings.
struct TextTable {
  std::vector<std::string> headings;  // may be empty
  std::vector<TableRow> rows;

  std::optional<size_t> column(std::string_view heading) const;  // in any letter case
  size_t width() const;
};

// The row that holds the `wanted` headings, if any are given, is the row of headings.
TextTable readTextTable(const std::filesystem::path& path, const std::vector<std::string>& wanted);

// One column, or two for pairs: the wanted ones, by heading or number, or else those that hold the sentences.
std::vector<size_t> textColumnsOf(const TextTable& table, const std::vector<std::string>& wanted);
// For a language model, which also reads the turns of an exchange, such as a prompt and its completion.
std::vector<size_t> runningTextColumnsOf(const TextTable& table, const std::vector<std::string>& wanted);

}  // namespace quantscope

#include <algorithm>
#include <cctype>

#include "core/base/parse.h"
#include "core/data/input_roles.h"
#include "core/data/label_list.h"
#include "core/data/named_files.h"
#include "core/data/table.h"
#include "core/data/text_table.h"

namespace quantscope {
namespace {

constexpr int64_t kTranscriptBytesInSight = 16384;
constexpr size_t kTranscriptLinesInSight = 10;

std::vector<std::string> firstLinesOf(const std::filesystem::path& path) {
  const std::string stored = fileBytes(path).text(0, kTranscriptBytesInSight);
  const std::string text = TextDecoder(stored)(stored);
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, "\r\n")) {
    if (!trimmed(line).empty() && lines.size() < kTranscriptLinesInSight) lines.emplace_back(trimmed(line));
  }
  return lines;
}

std::vector<std::string_view> headingsIn(const std::string& line) {
  std::vector<std::string_view> cells = split(line, "\t,;|\"");
  std::ranges::transform(cells, cells.begin(), trimmed);
  return cells;
}

bool holdsLabelHeading(const std::string& line) {
  return std::ranges::any_of(headingsIn(line), headsLabels);
}

// Empty if no row heads a text, or if that row heads labels too.
std::string textHeadingIn(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) {
    if (holdsLabelHeading(line)) break;
    const std::vector<std::string_view> cells = headingsIn(line);
    const auto heading = std::ranges::find_if(cells, [](std::string_view cell) {
      return isNamed(cell, "text sentence transcript transcription caption normalized_text");
    });
    if (heading != cells.end() && cells.size() > 1) return std::string(*heading);
  }
  return {};
}

// As Kaldi, LibriSpeech and LJSpeech write them: a name, and all else is the text, or its last form.
TableRow nameAndText(std::string_view line, int64_t number) {
  const size_t hard = line.find_first_of("\t|");
  const size_t end = std::min(hard != std::string_view::npos ? hard : line.find_first_of(" ,;"), line.size());
  std::string_view text = line.substr(std::min(end + 1, line.size()));
  if (end < line.size() && line[end] == '|') text = split(text, "|").back();
  return {number, {std::string(line.substr(0, end)), std::string(trimmed(text))}};
}

bool looksSpoken(const std::vector<std::string>& lines, const ClassNames& names) {
  const auto isSpoken = [](const std::string& line) {
    const std::string text = nameAndText(line, 0).cells.back();
    return text.find(' ') != std::string::npos && !NumberReader::isNumber(split(text, " \t,;").front()) &&
           std::ranges::none_of(split(text, " \t,;").back(), [](unsigned char c) { return std::isdigit(c); });
  };
  return 2 * std::ranges::count_if(lines, isSpoken) > std::ssize(lines) && names.count() == 0 &&
         !holdsLabelHeading(lines.front());
}

TextTable spokenTable(const std::filesystem::path& path) {
  const std::string text = readText(path);
  TextTable table{{"file", "text"}};
  int64_t number = 0;
  for (const std::string_view line : split(text, "\n")) {
    ++number;
    if (!trimmed(line).empty()) table.rows.push_back(nameAndText(trimmed(line), number));
  }
  return table;
}

}  // namespace

std::optional<LabelFile> readTranscripts(const std::filesystem::path& path, Files sampleFiles,
                                         const ClassNames& names) {
  const std::vector<std::string> lines = firstLinesOf(path);
  const std::string heading = textHeadingIn(lines);
  if (heading.empty() && !looksSpoken(lines, names)) return {};
  const TextTable table = heading.empty() ? spokenTable(path) : readTextTable(path, {heading});
  const std::optional<size_t> texts = table.column(heading.empty() ? "text" : heading);
  if (!texts) return {};

  NamedFiles best;
  int64_t mostNamed = -1;
  for (size_t column = 0; column < table.width(); ++column) {
    if (column == texts) continue;
    NamedFiles named;
    for (size_t row = 0; row < table.rows.size(); ++row) named.add(table.rows[row].cell(column), row);
    const int64_t count =
        std::ranges::count_if(sampleFiles, [&](const auto& file) { return !named.rowsNaming(file).empty(); });
    if (count > mostNamed) best = std::move(named);
    mostNamed = std::max(mostNamed, count);
  }
  if (heading.empty() && mostNamed == 0) return {};
  LabelFile file;
  const auto textOf = [&](size_t row) { return std::string(table.rows[row].cell(*texts)); };
  for (const size_t row : best.rowsOf(
           sampleFiles, [&](size_t at) { return table.rows[at].line; },
           [&](size_t a, size_t b) { return textOf(a) == textOf(b); }))
    file.labels.emplace_back(textOf(row));
  return file;
}

}  // namespace quantscope

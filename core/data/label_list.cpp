#include "core/data/label_list.h"

#include <fmt/ranges.h>

#include <QString>
#include <unordered_map>

#include "core/base/parse.h"
#include "core/data/input_roles.h"
#include "core/data/labels.h"
#include "core/data/listing.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostRowsAbove = 20;  // titles and headings
constexpr size_t kMostColumns = 64;    // that are tried for the files' names

bool headsLabels(std::string_view heading) {
  return isLabelHeading(heading) ||
         isNamed(heading, "target category y class_id classid class_index label_id");
}

// The endings of a path, the longest first, each also without its extension.
std::vector<std::string> tailsOf(std::string path) {
  std::ranges::replace(path, '\\', '/');
  const fs::path normal = fs::path(path).lexically_normal();
  const std::string whole = normal.string();
  const size_t extension = normal.extension().string().size();
  std::vector<std::string> tails;
  for (size_t start = 0; start < whole.size(); start = std::min(whole.find('/', start), whole.size()) + 1) {
    tails.push_back(whole.substr(start));
    if (extension > 0) tails.push_back(whole.substr(start, whole.size() - extension - start));
  }
  return tails;
}

// Windows ignores letter case, and macOS stores accents apart from their letters.
std::string folded(const std::string& name) {
  return '\0' +
         QString::fromStdString(name).normalized(QString::NormalizationForm_C).toCaseFolded().toStdString();
}

class LabelList {
 public:
  LabelList(const ByteSource& bytes, const ClassNames& names) : names_(names) {
    TableReader reader(bytes);
    takeHeadings(reader);
    rows_ = reader.rest();
    if (rows_.empty())
      throw InputError("It holds no class numbers. Write one for each sample, counting from 0.");
    if (reader.separator() == ' ' && headings_.size() <= 2) std::ranges::for_each(rows_, joinNameWithSpaces);
    findLabelColumn();
    std::vector<std::string> labels = isOneRow() ? rows_.front().cells : std::vector<std::string>();
    for (const TableRow& row : rows_) labels.emplace_back(row.cell(column_));
    const Classes classes = classesOf(labels, names_);
    for (size_t i = 0; i < labels.size(); ++i) classes_.emplace(labels[i], classes[i]);
  }

  std::vector<int64_t> labelsFor(Files files) const {
    if (const auto column = nameColumn(files)) return labelsByName(*column, files);
    return labelsInOrder();
  }

 private:
  using RowsByName = std::unordered_map<std::string, std::vector<const TableRow*>>;

  bool isLabel(std::string_view cell) const { return NumberReader::isNumber(cell) || names_.find(cell); }

  bool isOneRow() const {
    return rows_.size() == 1 && headings_.empty() && isLabel(rows_.front().cells.front());
  }

  int64_t labelOf(const TableRow& row, size_t column) const {
    const std::optional<int64_t> known = classes_.at(std::string(row.cell(column)));
    return known ? *known : labelAt(row, column);  // which says what is wrong with it
  }

  // The headings are the last row near the top that heads labels, or else the last before the first label.
  void takeHeadings(TableReader& reader) {
    const auto holdsLabel = [&](const TableRow& row) {
      return std::ranges::any_of(row.cells, [&](const std::string& cell) { return isLabel(cell); });
    };
    size_t above = 0;
    while (reader.rowAhead(above) && !holdsLabel(*reader.rowAhead(above))) ++above;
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

  RowsByName rowsByName(size_t column) const {
    RowsByName byName;
    for (const TableRow& row : rows_) {
      const std::vector<std::string> tails = tailsOf(std::string(row.cell(column)));
      // A row with an extension does not name the files that have another.
      const size_t step = fs::path(row.cell(column)).has_extension() ? 2 : 1;
      for (size_t i = 0; i < tails.size(); i += step) {
        byName[tails[i]].push_back(&row);
        byName[folded(tails[i])].push_back(&row);
      }
    }
    return byName;
  }

  static const std::vector<const TableRow*>* rowsNaming(const fs::path& file, const RowsByName& byName) {
    for (const std::string& tail : tailsOf(fs::absolute(file).string())) {
      auto found = byName.find(tail);
      if (found == byName.end()) found = byName.find(folded(tail));
      if (found != byName.end()) return &found->second;
    }
    return nullptr;
  }

  // The column that names the most files. Numbers name files, as 7 does 7.png, only if they name each once:
  // otherwise they may count rows.
  std::optional<size_t> nameColumn(Files files) const {
    if (files.empty()) return std::nullopt;
    const TableRow& first = rows_.front();
    std::optional<size_t> best;
    std::pair<int64_t, bool> bestScore{0, false};
    for (size_t column = 0; column < std::min(first.cells.size(), kMostColumns); ++column) {
      if (column == column_) continue;
      const bool isText = !NumberReader::isNumber(first.cell(column));
      const RowsByName byName = rowsByName(column);
      const int64_t named =
          std::ranges::count_if(files, [&](const fs::path& file) { return rowsNaming(file, byName); });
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

  [[noreturn]] void refuseUnnamed(const fs::path& file, size_t column) const {
    for (const TableRow& row : rows_) {
      if (row.cell(column).find(TextDecoder::kUndecodable) != std::string_view::npos)
        refuseEncoding(row.line);
    }
    throw InputError(
        fmt::format("It has no row for {}, and line {} names \"{}\". Add one, or remove that sample.",
                    file.filename().string(), rows_.front().line, rows_.front().cell(column)));
  }

  std::vector<int64_t> labelsByName(size_t column, Files files) const {
    const RowsByName byName = rowsByName(column);
    std::vector<int64_t> labels;
    std::unordered_map<const TableRow*, const fs::path*> claims;
    for (const fs::path& file : files) {
      const auto* naming = rowsNaming(file, byName);
      if (!naming) refuseUnnamed(file, column);
      labels.push_back(labelOf(*naming->front(), column_));
      for (const TableRow* row : *naming) {
        if (labelOf(*row, column_) == labels.back()) continue;
        throw InputError(fmt::format("Line {} gives {} a second label. Keep one of the two.", row->line,
                                     file.filename().string()));
      }
      if (const auto [claim, isFirst] = claims.emplace(naming->front(), &file); !isFirst) {
        throw InputError(fmt::format("Line {} may mean {} or {}. Give each a row, with its folder.",
                                     claim->first->line, claim->second->string(), file.string()));
      }
    }
    return labels;
  }

  std::vector<int64_t> labelsInOrder() const {
    const TableRow& first = rows_.front();
    const int64_t numbers = std::ranges::count_if(first.cells, NumberReader::isNumber);
    std::vector<int64_t> labels;
    if (isOneRow()) {
      for (size_t i = 0; i < first.cells.size(); ++i) labels.push_back(labelOf(first, i));
      return labels;
    }
    if (numbers > 1 && !isHeaded_ && NumberReader::isNumber(first.cells.front())) {
      throw InputError(
          fmt::format("Line {} has {} numbers. Write one on each line, or head their column \"label\".",
                      first.line, numbers));
    }
    for (const TableRow& row : rows_) {
      if (first.cells.size() == 1 && headings_.size() <= 1 && row.cells.size() > 1) {
        throw InputError(
            fmt::format("Line {} has more than one value. Write one class number on each line.", row.line));
      }
      labels.push_back(labelOf(row, column_));
    }
    return labels;
  }

  const ClassNames& names_;
  std::vector<std::string> headings_;
  std::vector<TableRow> rows_;
  size_t column_ = 0;  // of the labels
  bool isHeaded_ = false;
  std::unordered_map<std::string, std::optional<int64_t>> classes_;  // by label
};

}  // namespace

std::vector<int64_t> readLabelList(const ByteSource& bytes, Files sampleFiles, const ClassNames& names) {
  return LabelList(bytes, names).labelsFor(sampleFiles);
}

}  // namespace quantscope

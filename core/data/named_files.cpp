#include "core/data/named_files.h"

#include <fmt/format.h>

#include <QString>
#include <algorithm>

#include "core/base/error.h"
#include "core/data/table.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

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

}  // namespace

void NamedFiles::add(std::string_view name, size_t row) {
  const std::vector<std::string> tails = tailsOf(std::string(name));
  // A row with an extension does not name the files that have another.
  const size_t step = fs::path(name).has_extension() ? 2 : 1;
  for (size_t i = 0; i < tails.size(); i += step) {
    rows_[tails[i]].push_back(row);
    rows_[folded(tails[i])].push_back(row);
  }
  names_.emplace_back(row, name);
}

std::span<const size_t> NamedFiles::rowsNaming(const fs::path& file) const {
  for (const std::string& tail : tailsOf(fs::absolute(file).string())) {
    auto found = rows_.find(tail);
    if (found == rows_.end()) found = rows_.find(folded(tail));
    if (found != rows_.end()) return found->second;
  }
  return {};
}

std::vector<size_t> NamedFiles::rowsOf(std::span<const fs::path> files,
                                       const std::function<int64_t(size_t row)>& lineOf,
                                       const std::function<bool(size_t, size_t)>& alike) const {
  if (names_.empty()) throw InputError("It names no file.");
  std::vector<size_t> rows;
  std::unordered_map<size_t, const fs::path*> claims;
  for (const fs::path& file : files) {
    const std::span<const size_t> naming = rowsNaming(file);
    if (naming.empty()) {
      for (const auto& [row, name] : names_) {
        if (name.find(TextDecoder::kUndecodable) != std::string::npos) refuseEncoding(lineOf(row));
      }
      throw InputError(
          fmt::format("It has no row for {}, and line {} names \"{}\". Add one, or remove that sample.",
                      file.filename().string(), lineOf(names_.front().first), names_.front().second));
    }
    rows.push_back(naming.front());
    for (const size_t row : naming) {
      if (alike(row, rows.back())) continue;
      throw InputError(fmt::format("Line {} gives {} a second label. Keep one of the two.", lineOf(row),
                                   file.filename().string()));
    }
    if (const auto [claim, isFirst] = claims.emplace(rows.back(), &file); !isFirst) {
      throw InputError(fmt::format("Line {} may mean {} or {}. Give each a row, with its folder.",
                                   lineOf(claim->first), claim->second->string(), file.string()));
    }
  }
  return rows;
}

}  // namespace quantscope

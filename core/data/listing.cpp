#include "core/data/listing.h"

#include <fmt/format.h>

#include <array>
#include <map>

#include "core/base/error.h"
#include "core/base/parse.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepestFolder = 8;
constexpr std::string_view kKindsInWords = ".npz, .npy, .csv, .pb or image files";

constexpr std::array kFileKinds{
    FileKind{"npy npz", readNumpy},
    FileKind{"png jpg jpeg bmp gif pbm pgm ppm tif tiff webp", readImage, Holds::OneSample, true},
    FileKind{"pb", readTensorProtos},
    FileKind{"csv tsv txt", readCsv, Holds::Samples, true},
};
constexpr FileKind kTestDataSet{"", readTensorProtos, Holds::OneFeed};

const FileKind* kindOf(const fs::path& file) {
  const std::string extension = lowercase(file.extension().string());
  for (const FileKind& kind : kFileKinds) {
    for (const std::string_view known : split(kind.extensions, " ")) {
      if (extension.size() > 1 && extension.substr(1) == known) return &kind;
    }
  }
  return nullptr;
}

// Sorts as people count, by giving every run of digits the same length.
std::string naturalKey(const std::string& name) {
  constexpr std::string_view kDigits = "0123456789";
  constexpr size_t kWidth = 24;
  std::string key;
  for (size_t at = 0; at < name.size();) {
    const size_t digits = std::min(name.find_first_not_of(kDigits, at), name.size()) - at;
    if (digits > 0 && digits < kWidth) key.append(kWidth - digits, '0');
    key.append(name, at, std::max<size_t>(digits, 1));
    at += std::max<size_t>(digits, 1);
  }
  return key + '\0' + name;
}

struct Entries {
  std::vector<fs::path> files;
  std::vector<fs::path> folders;
};

Entries entriesOf(const fs::path& folder, const Progress& progress) {
  std::map<std::string, fs::directory_entry> sorted;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    progress.throwIfStopped();
    const std::string name = entry->path().filename().string();
    if (!name.starts_with('.') && name != "__MACOSX") sorted.emplace(naturalKey(name), *entry);
  }
  if (error)
    throw InputError(fmt::format("The folder {} cannot be read: {}.", folder.string(), error.message()));
  Entries entries;
  for (const auto& [key, entry] : sorted)
    (entry.is_directory(error) ? entries.folders : entries.files).push_back(entry);
  return entries;
}

// Links to folders are not followed, since they may lead in a circle.
void addFilesBelow(const fs::path& folder, int depth, const Progress& progress,
                   std::vector<fs::path>& files) {
  const Entries entries = entriesOf(folder, progress);
  files.insert(files.end(), entries.files.begin(), entries.files.end());
  for (const fs::path& inner : entries.folders) {
    std::error_code ignored;
    if (depth < kDeepestFolder && !fs::is_symlink(inner, ignored))
      addFilesBelow(inner, depth + 1, progress, files);
  }
}

bool isTestDataSet(const fs::path& folder) {
  std::error_code ignored;
  return fs::exists(folder / "input_0.pb", ignored);
}

// The kind that most files have. Text counts only where there is nothing else: it often lists the others.
const FileKind* commonestKind(const std::vector<fs::path>& files) {
  std::map<const FileKind*, int64_t> counts;
  for (const fs::path& file : files) {
    if (const FileKind* kind = kindOf(file)) ++counts[kind];
  }
  if (counts.size() > 1) counts.erase(&kFileKinds.back());
  if (counts.empty()) return nullptr;
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

// Folders named by numbers are those classes. Others count in the order of their names, as in torchvision.
void addClasses(const fs::path& root, Listing& listing) {
  const auto folderOf = [&](const fs::path& file) { return file.lexically_relative(root).begin()->string(); };
  std::map<std::string, int64_t> classes;
  for (const fs::path& file : listing.files) classes[folderOf(file)];
  if (classes.size() < 2) return;
  const bool numbered = std::ranges::all_of(
      classes, [](const auto& entry) { return parseNumber<uint16_t>(entry.first).has_value(); });
  int64_t next = 0;
  for (auto& [name, number] : classes) number = numbered ? parseNumber<uint16_t>(name).value() : next++;
  for (const fs::path& file : listing.files) listing.classes.push_back(classes[folderOf(file)]);
}

Listing listFolder(const fs::path& folder, const fs::path& labels, const Progress& progress) {
  if (isTestDataSet(folder)) return {kTestDataSet, {folder}};
  const Entries top = entriesOf(folder, progress);
  Listing sets{kTestDataSet};
  std::ranges::copy_if(top.folders, std::back_inserter(sets.files), isTestDataSet);
  if (!sets.files.empty()) return sets;

  std::vector<fs::path> files = top.files;
  for (const fs::path& inner : top.folders) addFilesBelow(inner, 1, progress, files);
  std::erase_if(files, [&](const fs::path& file) {
    std::error_code ignored;
    return file.filename() == labels.filename() && fs::equivalent(file, labels, ignored);
  });
  const FileKind* kind = commonestKind(files);
  if (!kind) throw InputError(fmt::format("The folder holds no samples. Put {} in it.", kKindsInWords));

  Listing listing{*kind};
  std::vector<std::string> skipped;
  for (const fs::path& file : files) {
    if (kindOf(file) == kind) {
      listing.files.push_back(file);
    } else {
      skipped.push_back(file.filename().string());
    }
  }
  if (!skipped.empty())
    listing.notes.push_back(fmt::format("Files of other kinds were skipped: {}.", listed(skipped)));
  if (std::ranges::find(top.files, listing.files.front()) == top.files.end()) addClasses(folder, listing);
  return listing;
}

}  // namespace

Listing listSamples(const fs::path& path, const fs::path& labels, const Progress& progress) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return listFolder(path, labels, progress);
  const std::string start = fileBytes(path).text(0, 6);
  if (start.empty()) throw InputError("The file is empty.");
  if (const FileKind* kind = kindOf(path)) return {*kind, {path}};
  if (start.ends_with("NUMPY") || start.starts_with("PK")) return {kFileKinds.front(), {path}};
  throw InputError(
      fmt::format("This kind of file is unknown. Samples are {}, or a folder of them.", kKindsInWords));
}

}  // namespace quantscope

#include "core/data/listing.h"

#include <fmt/format.h>

#include <array>
#include <set>

#include "core/base/error.h"
#include "core/base/parse.h"
#include "core/base/text.h"
#include "core/data/data_set.h"
#include "core/data/input_roles.h"
#include "core/data/labels.h"
#include "core/data/model_config.h"
#include "core/data/recorded_feeds.h"
#include "core/data/text_table.h"

namespace quantscope {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepestFolder = 8;
constexpr std::string_view kKindsInWords = ".npz, .npy, .csv or .pb files, images, text or recordings";

template <SampleFile (*kRead)(const fs::path&, const ReadRequest&), Holds kHolds = Holds::Samples>
Source eachFile(Files files, const ReadRequest& request) {
  return fileSource(files, kHolds, [request](const fs::path& file, const Progress& progress) {
    return kRead(file, {request.inputs, request.model, request.settings, progress});
  });
}

constexpr std::array kFileKinds{
    FileKind{"npy npz", DataKind::Arrays, eachFile<readNumpy>},
    FileKind{"png jpg jpeg jpe jfif bmp gif pbm pgm ppm tif tiff webp heic heif avif", DataKind::Images,
             imageSource, true},
    FileKind{"wav flac ogg oga opus mp3 aif aiff", DataKind::Recordings, recordingSource, true},
    FileKind{"pb", DataKind::Arrays, eachFile<readTensorProtos>},
    FileKind{"csv tsv txt jsonl ndjson", DataKind::Tables, eachFile<readCsv>, true},
};
constexpr FileKind kText{"", DataKind::Text, textSource, true};
constexpr FileKind kPictureArrays{"", DataKind::Images, pictureArraySource, true};
constexpr FileKind kTestDataSet{"", DataKind::Arrays, eachFile<readTensorProtos, Holds::OneFeed>};
constexpr FileKind kRecordedFeeds{"", DataKind::Arrays, eachFile<readNumpy, Holds::OneFeed>};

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

// The files in and below a folder. Links are followed, but to no folder twice and never upward.
class FolderWalk {
 public:
  FolderWalk(const fs::path& root, const Progress& progress) : progress_(progress) {
    std::error_code ignored;
    for (fs::path above = fs::canonical(root, ignored); seen_.insert(above).second;)
      above = above.parent_path();
    enter(root, 0);
  }

  std::vector<fs::path> files;
  std::vector<std::string> notes;

 private:
  void enter(const fs::path& folder, int depth) {
    const FolderEntries entries = entriesOf(folder, progress_);
    files.insert(files.end(), entries.files.begin(), entries.files.end());
    for (const fs::path& inner : entries.folders) {
      std::error_code ignored;
      if (depth == kDeepestFolder) {
        notes.push_back(fmt::format("{} lies over {} folders deep, and was skipped.", inner.string(), depth));
      } else if (seen_.insert(fs::canonical(inner, ignored)).second) {
        enter(inner, depth + 1);
      } else {
        notes.push_back(
            fmt::format("{} leads back to samples that are read already, and was skipped.", inner.string()));
      }
    }
  }

  const Progress& progress_;
  std::set<fs::path> seen_;
};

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

// Folders named as the model names its classes, or by numbers, are those classes. Others count in the order
// of their names, as in torchvision, unless a known name contradicts that.
void addClasses(const fs::path& root, const ClassNames& names, Listing& listing) {
  const auto folderOf = [&](const fs::path& file) { return file.lexically_relative(root).begin()->string(); };
  std::set<std::string> distinct;
  for (const fs::path& file : listing.files) distinct.insert(folderOf(file));
  const std::vector<std::string> folders(distinct.begin(), distinct.end());
  if (folders.size() < 2) return;
  Classes classes = classesOf(folders, names);
  if (const auto odd = std::ranges::find(classes, std::optional<int64_t>()); odd != classes.end()) {
    const std::string& oddFolder = folders[odd - classes.begin()];
    for (int64_t rank = 0; rank < std::ssize(folders); ++rank) {
      classes[rank] = rank;
      if (names.find(folders[rank]).value_or(rank) == rank) continue;
      listing.notes.push_back(fmt::format(
          "No accuracy is measured: the subfolder \"{}\" is no class in config.json, though others are.",
          oddFolder));
      return;
    }
    listing.countedClasses = std::ssize(folders);
  }
  for (const fs::path& file : listing.files)
    listing.classes.push_back(*classes[std::ranges::lower_bound(folders, folderOf(file)) - folders.begin()]);
}

// What data sets say about themselves.
bool isDocumentation(const fs::path& file) {
  const FileKind* kind = kindOf(file);
  return kind == &kFileKinds.back() &&
         isNamed(file.stem().string(), "readme license licence copying notice changelog citation");
}

Listing listFolder(const fs::path& folder, const ReadRequest& request) {
  if (isTestDataSet(folder)) return {kTestDataSet, {folder}};
  if (auto recorded = findRecordedFeeds(folder, request))
    return {kRecordedFeeds, std::move(recorded->files), {}, std::move(recorded->notes)};
  const FolderEntries top = entriesOf(folder, request.progress);
  Listing sets{kTestDataSet};
  std::ranges::copy_if(top.folders, std::back_inserter(sets.files), isTestDataSet);
  if (!sets.files.empty()) return sets;

  FolderWalk walk(folder, request.progress);
  std::vector<fs::path>& files = walk.files;
  const fs::path& labels = request.settings.labels;
  std::erase_if(files, [&](const fs::path& file) {
    std::error_code ignored;
    return file.filename() == labels.filename() && fs::equivalent(file, labels, ignored);
  });
  std::vector<std::string> skipped;
  std::erase_if(files, [&](const fs::path& file) {
    if (isDocumentation(file)) skipped.push_back(file.filename().string());
    return isDocumentation(file);
  });
  const FileKind* kind = commonestKind(files);
  if (!kind) throw InputError(fmt::format("The folder holds no samples. Put {} in it.", kKindsInWords));

  Listing listing{.kind = *kind, .notes = walk.notes};
  for (const fs::path& file : files) {
    if (kindOf(file) == kind) {
      listing.files.push_back(file);
    } else {
      skipped.push_back(file.filename().string());
    }
  }
  if (!skipped.empty())
    listing.notes.push_back(fmt::format("Files of other kinds were skipped: {}.", listed(skipped)));
  if (std::ranges::find(top.files, listing.files.front()) == top.files.end())
    addClasses(folder, ClassNames(request.model, request.metadata), listing);
  return listing;
}

Listing listFile(const fs::path& path) {
  const std::string start = fileBytes(path).text(0, 6);
  if (start.empty()) throw InputError("The file is empty.");
  if (const FileKind* kind = kindOf(path)) return {*kind, {path}};
  if (start.ends_with("NUMPY") || start.starts_with("PK")) return {kFileKinds.front(), {path}};
  throw InputError(
      fmt::format("This kind of file is unknown. Samples are {}, or a folder of them.", kKindsInWords));
}

}  // namespace

Listing listSamples(const fs::path& path, const ReadRequest& request) {
  if (isDataSet(path)) return listDataSet(path, request);
  std::error_code ignored;
  Listing listing = fs::is_directory(path, ignored) ? listFolder(path, request) : listFile(path);
  const fs::path& first = listing.files.front();
  if (listing.kind.kind == DataKind::Tables &&
      reading("samples", first, [&] { return holdsText(first, request); }))
    listing.kind = kText;
  if (listing.kind.source == kFileKinds.front().source &&
      reading("samples", first, [&] { return holdsPictures(first, request); }))
    listing.kind = kPictureArrays;
  return listing;
}

std::vector<std::string_view> sampleExtensions() {
  std::vector<std::string_view> all;
  for (const FileKind& kind : kFileKinds)
    std::ranges::copy(split(kind.extensions, " "), std::back_inserter(all));
  return all;
}

bool isSampleFile(const fs::path& path) {
  return kindOf(path) != nullptr;
}

bool isPictureFile(const fs::path& path) {
  return isSampleFile(path) && kindOf(path)->kind == DataKind::Images;
}

FolderEntries entriesOf(const fs::path& folder, const Progress& progress) {
  std::map<std::string, fs::directory_entry> sorted;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    progress.throwIfStopped();
    const std::string name = entry->path().filename().string();
    if (!name.starts_with('.') && name != "__MACOSX") sorted.emplace(naturalKey(name), *entry);
  }
  if (error)
    throw InputError(fmt::format("The folder {} cannot be read: {}.", folder.string(), error.message()));
  FolderEntries entries;
  for (const auto& [key, entry] : sorted)
    (entry.is_directory(error) ? entries.folders : entries.files).push_back(entry);
  return entries;
}

}  // namespace quantscope
